"""Feishu's part of `nodgate init`: its questions, its section of `nodgate.yml`, and the steps in Feishu's console."""

import json

from nodgate_bot.platforms.feishu.scopes import SCOPES
from nodgate_bot.platforms.feishu.settings import CHAT_ID, OpenId
from nodgate_bot.setting_types import Secret, WebAddress
from nodgate_bot.starter.questions import Answers, Mode, PlatformStarter, Question, render_yaml, text_like

CALLBACK_PAGE = "Events & Callbacks > Callback Configuration (事件与回调 > 回调配置)"
REDIRECT_PATH = "/console/sign-in/feishu/back"
ADD_CALLBACK = "add the callback card.action.trigger, and not the older card.action.trigger_v1"

_CONNECTION = Mode("feishu-connection", "Feishu or Lark, with no public address")
_CALLBACKS = Mode("feishu-callbacks", "Feishu or Lark, which calls a public address", needs_public_url=True)
_SCOPES_FILE = "feishu-scopes.json"
_LARK = "https://open.larksuite.com"
_PREPARE_APP = (
    "In Feishu's developer console, give the app the Bot feature (机器人). Under Permissions & Scopes (权限管理),\n"
    f"import {_SCOPES_FILE}, and put every approver in the contacts range (通讯录权限范围)."
)
_PUBLISH = (
    "Publish a version of the app (版本管理与发布), with every approver in its availability range (可用范围).\n"
    "Then add its bot to each group that will get cards."
)
_SECTION = """\
feishu:
  app_id: {{ feishu_app_id | quoted }}
  app_secret: ${FEISHU_APP_SECRET}
{% if feishu_api_url %}
  api_url: {{ feishu_api_url | quoted }}
{% endif %}
{% if callbacks %}
  encrypt_key: ${FEISHU_ENCRYPT_KEY}
  verification_token: ${FEISHU_VERIFICATION_TOKEN}
{% endif %}
  language: {{ language }} # of cards: en or zh
"""


class FeishuStarter(PlatformStarter):
    modes = (_CONNECTION, _CALLBACKS)
    questions = (
        Question(
            "feishu_app_id",
            "The App ID of a self-built app (create one at https://open.feishu.cn/app; 凭证与基础信息)",
            text_like(r"cli_[A-Za-z0-9]{1,64}", "an App ID starts with cli_"),
            help="The Feishu app's App ID.",
        ),
        Question(
            "feishu_api_url",
            f"For Lark, {_LARK} (empty is Feishu)",
            text_like(r"https?://[^\s/@?#]+(/open-apis)?/?", f"write only the host, such as {_LARK}", WebAddress),
            help=f"For Lark, {_LARK}.",
            optional=True,
        ),
        Question(
            "feishu_user",
            "Your open_id in this app (empty leaves it for `nodgate doctor --find`)",
            OpenId,
            help="The first person's open_id. Left out, `doctor --find` tells it later.",
            optional=True,
        ),
        Question(
            "feishu_chat",
            "The id of a Feishu group for cards (empty sends direct messages)",
            text_like(CHAT_ID, "write the group's id, which starts with oc_, and not its name"),
            help="A Feishu group's id. Left out, cards are direct messages.",
            optional=True,
        ),
        Question("feishu_app_secret", "The App Secret (凭证与基础信息)", Secret, is_secret=True),
        Question("feishu_encrypt_key", "The Encrypt Key (加密策略)", Secret, only_in=_CALLBACKS, is_secret=True),
        Question(
            "feishu_verification_token", "The Verification Token (加密策略)", Secret, only_in=_CALLBACKS, is_secret=True
        ),
    )
    account_question = "feishu_user"
    file_names = (_SCOPES_FILE,)

    def section(self, mode: Mode, answers: Answers) -> str:
        language = "en" if _is_lark(answers) else "zh"
        return render_yaml(_SECTION, callbacks=mode == _CALLBACKS, language=language, **answers)

    def notify(self, answers: Answers) -> str | None:
        return f"feishu:{answers['feishu_chat']}" if answers["feishu_chat"] else None

    def timezone(self, answers: Answers) -> str | None:
        return None if _is_lark(answers) else "Asia/Shanghai"

    def files(self, mode: Mode, answers: Answers) -> dict[str, str]:
        return {_SCOPES_FILE: json.dumps({"scopes": {"tenant": list(SCOPES), "user": []}}, indent=2) + "\n"}

    def steps_before_serve(self, mode: Mode, answers: Answers) -> list[str]:
        return [_PREPARE_APP]

    def steps_with_secrets(self, mode: Mode) -> list[str]:
        if mode == _CALLBACKS:
            return []
        return [
            "nodgate doctor --hold    # Feishu saves the long connection (长连接) only while something is connected\n"
            f"Meanwhile, choose it under {CALLBACK_PAGE}, and\n{ADD_CALLBACK}.",
            _PUBLISH,
        ]

    def steps_after_serve(self, mode: Mode, address: str) -> list[str]:
        save = f"Under {CALLBACK_PAGE}, save the URL\n{address}/feishu/callback, and {ADD_CALLBACK}."
        sign_in = f"For sign-in, add this redirect URL under Security Settings (安全设置):\n{address}{REDIRECT_PATH}"
        return [save, sign_in, _PUBLISH] if mode == _CALLBACKS else [sign_in]


def _is_lark(answers: Answers) -> bool:
    return answers["feishu_api_url"].startswith(_LARK)
