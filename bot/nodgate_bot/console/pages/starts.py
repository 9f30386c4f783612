"""A person's own run: choosing a workflow, filling in its form, and then following, revising or withdrawing it."""

import re
import secrets
from typing import Any

from aiohttp import web

from nodgate_bot.console.input_form import InputForm
from nodgate_bot.console.pages.history import answer_values, input_values
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.card_text import CardText
from nodgate_engine.errors import Conflict, Invalid, OverLimit, Unavailable
from nodgate_engine.files import LARGEST_FILE
from nodgate_engine.records import Offer, RequestRef, Started, can_be_withdrawn
from nodgate_engine.values import dump_json
from nodgate_engine.workflow import file_inputs

_FORM_ID = re.compile(r"[\w-]{22}", re.ASCII)
_REFUSALS = (Conflict, Invalid, OverLimit, Unavailable)


async def is_on_the_menu(visit: Visit) -> bool:
    """No other page fails because a directory cannot say."""
    if visit.visitor is None or visit.is_refresh:
        return False
    try:
        return bool(await visit.engine.starts.offered(visit.principal))
    except Unavailable:
        return False


async def show_offers(visit: Visit) -> web.Response:
    await visit.require_trusted_sign_in()
    return visit.page("start/offers.html", offers=await visit.engine.starts.offered(visit.principal))


# Starting


async def show_form(visit: Visit) -> web.Response:
    offer = await visit.engine.starts.offer(visit.principal, visit.id)
    return _start_page(visit, offer, InputForm(visit, offer.form), _new_form_id())


async def start(visit: Visit) -> web.Response:
    offer = await visit.engine.starts.offer(visit.principal, visit.id)
    form = InputForm(visit, offer.form)
    inputs = await form.read()
    form_id = visit.form.get("form", "")
    if not _FORM_ID.fullmatch(form_id):
        return _start_page(visit, offer, form, _new_form_id(), visit.say("start.again"))
    if inputs is None or form.has_problems:
        return _start_page(visit, offer, form, form_id)
    try:
        run_id = await visit.engine.starts.start(visit.principal, offer.id, inputs, form_id)
    except Conflict:
        return _start_page(visit, offer, form, _new_form_id(), visit.say("start.used"))
    except _REFUSALS as refusal:
        return _start_page(visit, offer, form, form_id, visit.say.translate(refusal))
    return visit.redirect(f"/started/{run_id}")


def _new_form_id() -> str:
    """Names one drawing of the form, which starts one run however often it is sent."""
    return secrets.token_urlsafe(16)


def _start_page(visit: Visit, offer: Offer, form: InputForm, form_id: str, complaint: str = "") -> web.Response:
    return _form_page(visit, "start/start.html", form, complaint, offer=offer, form_id=form_id)


def _form_page(visit: Visit, template: str, form: InputForm, complaint: str, **values: Any) -> web.Response:
    status = 400 if complaint or form.has_problems else 200
    return visit.page(template, status=status, form=form, complaint=complaint, largest_file=LARGEST_FILE, **values)


# Following


async def show_run(visit: Visit) -> web.Response:
    started = await visit.engine.starts.follow(visit.principal, visit.id)
    run, card, answers, _ = started.asked
    return visit.page(
        "start/run.html",
        started=started,
        run=run,
        text=card and CardText(card, visit.say),
        inputs=input_values(started.offer.form, started.asked.inputs, visit.say),
        answers=answer_values(card, answers, visit.say) if card else [],
        may_withdraw=can_be_withdrawn(run),
    )


async def withdraw(visit: Visit) -> web.Response:
    result = await visit.engine.starts.withdraw(visit.principal, visit.id)
    return visit.redirect(f"/started/{visit.id}", done=f"cancel-{result}")


def _to_run(visit: Visit) -> web.Response:
    return visit.redirect(f"/started/{visit.id}")


# Revising


async def show_revision_form(visit: Visit) -> web.Response:
    started = await visit.engine.starts.follow(visit.principal, visit.id)
    return _revision_page(visit, started, _revision_form(visit, started)) if started.may_revise else _to_run(visit)


async def revise(visit: Visit) -> web.Response:
    started = await visit.engine.starts.follow(visit.principal, visit.id)
    if not started.may_revise:  # as after a second tap
        return _to_run(visit)
    form = _revision_form(visit, started)
    inputs = await form.read()
    if inputs is None:
        return _revision_page(visit, started, form)
    changed, emptied = _changes(started, inputs)
    if form.has_problems:
        return _revision_page(visit, started, form)
    if not changed and not emptied:
        return _revision_page(visit, started, form, visit.say("edit.unchanged"))
    shown = RequestRef(visit.id, visit.form.get("request", ""))
    try:
        await visit.engine.starts.revise(visit.principal, shown, changed, emptied)
    except _REFUSALS as refusal:
        if (await visit.engine.starts.follow(visit.principal, visit.id)).may_revise:
            return _revision_page(visit, started, form, visit.say.translate(refusal))
    return _to_run(visit)


def _revision_form(visit: Visit, started: Started) -> InputForm:
    return InputForm(visit, started.offer.form, started.asked.inputs)


def _changes(started: Started, inputs: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The inputs that differ from the run's, and the names of those whose fields have been emptied."""
    before = file_inputs.as_given(started.offer.form, started.asked.inputs)
    changed = {name: value for name, value in inputs.items() if dump_json(value) != dump_json(before.get(name))}
    return changed, [name for name, value in before.items() if name not in inputs and value not in (None, "", [], {})]


def _revision_page(visit: Visit, started: Started, form: InputForm, complaint: str = "") -> web.Response:
    return _form_page(visit, "start/revise.html", form, complaint, offer=started.offer, card=started.asked.card)
