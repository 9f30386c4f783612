"""`nodgate sign`."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nodgate_bot.cli import output
from nodgate_engine.errors import Invalid

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


def sign(
    folder: Annotated[Path, typer.Argument(help="The folder of workflows.")],
    private_key: Annotated[Path, typer.Option(help="An Ed25519 key in a PEM file. Keep it away from the gateway.")],
) -> None:
    """Sign the list of a folder's workflows, and print the public key for `workflow_signers`."""
    from nodgate_engine.workflow import signed_list
    from nodgate_engine.workflow.catalog import files_in, load_file
    from nodgate_engine.workflow.document import BadFile

    workflows = {path.name: load_file(path) for path in files_in(folder)}
    if not workflows:
        raise Invalid(f"there is no .yaml file in {folder}; name the folder of workflows")
    if errors := [fault for workflow in workflows.values() for fault in workflow.errors]:
        raise BadFile(errors)
    key = _read_key(private_key)
    hashes = {name: workflow.hash for name, workflow in workflows.items()}
    try:
        _replace(folder / signed_list.FILE_NAME, signed_list.text_of(hashes, key).encode())
    except UnicodeError:
        raise Invalid(f"the name of a file in {folder} is not UTF-8; rename it") from None
    for name, digest in hashes.items():
        typer.echo(f"{digest}  {output.printable(name)}", err=True)
    print(signed_list.signer_of(key))


def _read_key(path: Path) -> "Ed25519PrivateKey":
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    from nodgate_engine.workflow.document import read_text

    pem = read_text(path).encode()
    passphrase = None
    if b"BEGIN ENCRYPTED" in pem:
        passphrase = typer.prompt("Passphrase", hide_input=True, err=True).encode()
    try:
        key = load_pem_private_key(pem, passphrase)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        if passphrase:
            raise Invalid(f"that passphrase does not open {path}; try again") from None
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise Invalid(f"{path} is not an Ed25519 private key; make one with `openssl genpkey -algorithm ed25519`")
    return key


def _replace(path: Path, content: bytes) -> None:
    """By renaming, as half a list would disable every workflow."""
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Invalid(f"cannot write {path}: {error.strerror}; check the folder's permissions and space") from None
