// Refuses a file that is too large as it is chosen, so that a phone does not send it first.
document.addEventListener("change", ({ target: field }) => {
  if (field.type !== "file") return;
  const isTooLarge = [...field.files].some((file) => file.size > Number(field.dataset.most));
  if (isTooLarge) field.value = "";
  field.setAttribute("aria-invalid", isTooLarge);
  document.getElementById(`${field.id}:error`).textContent = isTooLarge ? field.dataset.tooLarge : "";
});
