"""Uploads: a file is refused, or goes with a request to both chats and comes back byte for byte.

An input is the file's name, a line break, and its content. The name may hold `%` escapes, sound or not.
"""

import re
from urllib.parse import quote

from yarl import URL

from nodgate_engine.files import ANY_BYTES, IMAGE_TYPES
from tests.scenarios.files.kit import digest, download, in_pieces
from tests.support.files import CSV, PNG, REPORT

_LONGEST_NAME = 2000  # escaped, it still fits the first line of a request
_DISPOSITION = re.compile(r"""(inline|attachment); filename="[\w .-]+"; filename\*=UTF-8''[\w%.~-]+""", re.ASCII)
_LIMITS = {"calls_per_second_per_key": 1_000_000, "cards_per_minute_per_key": 1_000_000}


class Uploads:
    async def prepare(self, rig):
        self.rig = rig
        rig.wecom.rate_limits = False
        await rig.start(limits=_LIMITS, policies={"default": {"notify": ["slack:C0OPS", "wecom:LiNa"]}})
        files = {
            "chart.png": PNG[:200],
            "photo.jpg": b"\xff\xd8\xff\xe0\0\x10JFIF\0",
            "spin.gif": b"GIF89a\1\0\1\0",
            "数据 2.csv": CSV,
            "report.md": REPORT.encode(),
            "../<@all> [a](b)%0D%0A\u202egnp.html": b"<script>alert(1)</script>",
            "长" * 196 + ".txt": b"a",
        }
        return [name.encode() + b"\n" + content for name, content in files.items()]

    async def feed(self, data):
        name, _, content = data.partition(b"\n")
        file = await self._upload(name[:_LONGEST_NAME], content)
        if file is None:
            return
        assert (file["size"], file["sha256"]) == (len(content), digest(content))
        request = await self._ask_with(file)
        got = await download(self.rig, request, file["id"])
        assert (got.status, got.body) == (200, content)
        assert got.headers["Content-Type"] in (*IMAGE_TYPES, ANY_BYTES)
        assert _DISPOSITION.fullmatch(got.headers["Content-Disposition"]), got.headers
        await self.rig.settle()
        cancelled = await self.rig.call("POST", f"/api/approvals/{request}/cancel", {})
        assert cancelled.status == 200, cancelled.body

    async def _upload(self, name, content):
        """None if it is refused. Half go with a length, and half in chunks."""
        url = URL(f"{self.rig.url}/api/files?name={quote(name, safe='%')}", encoded=True)
        body = in_pieces(content, 100) if len(content) % 2 else content
        headers = {"Authorization": f"Bearer {self.rig.key('agent')}"}
        async with self.rig.http.post(url, data=body, headers=headers) as response:
            assert response.status in (201, 400), await response.text()
            return await response.json() if response.status == 201 else None

    async def _ask_with(self, file):
        question = {"title": "Publish", "message": f"![chart]({file['name']})", "files": [file["id"]]}
        answer = await self.rig.call("POST", "/api/approvals", question | {"action": {"name": "publish"}})
        assert answer.status == 201, answer.body
        return answer.body["id"]
