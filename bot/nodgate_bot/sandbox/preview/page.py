"""The cards of a preview as one HTML file, which needs no server and fetches nothing.

The demo's own scripts draw them. Each script, style and picture is packed into the file.
"""

import hashlib
import json
import re
from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path

import jinja2

from nodgate_bot.console.html import ICON
from nodgate_bot.sandbox.preview import text
from nodgate_bot.sandbox.preview.run import FILES_AT, Preview
from nodgate_bot.sandbox.server import image_type

_HERE = Path(__file__).parent
_DEMO = _HERE.parent / "demo" / "page"
_IMPORT = re.compile(r'(?<=from ")\./([\w-]+\.js)(?=")')
# The demo's own asks its server for the translations.
_NO_TRANSLATION = "export const say = (english) => english;"


def as_html(preview: Preview) -> str:
    groups = text.grouped(preview.chats)
    drawings = [same[0].drawing for same in groups]
    scripts = {drawing.script for drawing in drawings}
    files = {
        f"{FILES_AT}/{digest}": _data_url(image_type(content) or "application/octet-stream", content)
        for digest, content in preview.files.by_digest.items()
    }
    styles = ["page.css", "chat.css", "report.css", *sorted(Path(name).with_suffix(".css").name for name in scripts)]
    import_map = json.dumps({"imports": _modules(scripts)})
    template = jinja2.Environment(autoescape=True).from_string((_HERE / "page.html").read_text(encoding="utf-8"))
    return template.render(
        name=preview.name,
        heading=text.heading(preview).replace("`", ""),
        groups=groups,
        words=text.in_words(preview),
        styles="\n".join((_DEMO / name).read_text(encoding="utf-8") for name in styles),
        import_map=import_map,
        import_map_digest=b64encode(hashlib.sha256(import_map.encode()).digest()).decode(),
        main=_data_url("text/javascript", (_HERE / "page.js").read_bytes()),
        content={"drawings": [drawing._asdict() for drawing in drawings], "files": files},
    )


def _modules(names: Iterable[str]) -> dict[str, str]:
    """These and all that they import, by bare names, as a data URL has no folder to be relative to."""
    icon = _data_url("image/svg+xml", ICON.read_bytes())
    sources = {"language.js": _NO_TRANSLATION}
    wanted = sorted(names)
    for name in wanted:
        if name not in sources:
            source = (_DEMO / name).read_text(encoding="utf-8")
            wanted += _IMPORT.findall(source)
            sources[name] = _IMPORT.sub(r"\1", source).replace(f"/page/{ICON.name}", icon)
    return {name: _data_url("text/javascript", source.encode()) for name, source in sources.items()}


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"
