"""Laying out a large request takes a second, which must not make anyone else's tap wait."""

import threading

from nodgate_bot.markdown import layout
from tests.scenarios.workflows.kit import step
from tests.support.flows import flow


async def test_a_large_request_is_never_laid_out_on_the_event_loop(lite, monkeypatch):
    on_the_loop = []
    lines = layout.lines

    def watched(document, **options):
        if "crates" in repr(document):
            on_the_loop.append(threading.current_thread() is threading.main_thread())
        return lines(document, **options)

    monkeypatch.setattr(layout, "lines", watched)
    gate = step("review", "waitForApproval", 'with: {message: "Go?\\n{{ inputs.draft }}"}')
    await lite.start(flow(gate), policies={"default": {"notify": ["wecom:LiNa"]}})
    run = await lite.run(draft="- crates\n" * 1200)
    card = await lite.wecom_card("LiNa")
    await lite.wecom.tap("LiNa", card, 3)
    await lite.wecom.tap("LiNa", card, 0)
    await lite.pass_time(2)

    assert (await lite.execution(run))["outcome"] == "succeeded"
    assert set(on_the_loop) == {False}
