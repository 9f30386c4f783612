"""WeCom's part of `nodgate init`: its questions, and its section of `nodgate.yml`."""

from nodgate_bot.platforms.wecom.settings import AesKey, WeComId
from nodgate_bot.setting_types import Secret
from nodgate_bot.starter.questions import Answers, Mode, PlatformStarter, Question, render_yaml, text_like

_ROBOT = Mode("wecom-robot", "WeCom's smart robot, which needs a public address only once, to set it up")
_CALLBACKS = Mode("wecom-callbacks", "a WeCom app, which calls a public address", needs_public_url=True)
_ID = text_like(r"\S{1,128}", "copy the id alone, with no spaces")
_NUMBER = text_like(r"[1-9][0-9]{0,9}", "write a number, such as 1000002")
_TRUST_IP = "WeCom now offers the app's trusted IPs (企业可信IP). Add this server's, which `nodgate doctor` names."
_VERIFY_ONCE = (
    "WeCom answers only the app's trusted IPs (企业可信IP), and lets you list one only after\n"
    "it has called a public address once, such as a tunnel's. This leads you through opening and closing it:\n"
    "nodgate doctor --verify-on 8099"
)
_SECTION = """\
wecom:
  corp_id: {{ corp_id | quoted }}
  agent_id: {{ agent_id }}
  secret: ${WECOM_SECRET}
{% if robot %}
  robot:
    bot_id: {{ robot_id | quoted }}
    secret: ${WECOM_ROBOT_SECRET}
{% else %}
  token: ${WECOM_TOKEN}
  encoding_aes_key: ${WECOM_AES_KEY}
{% endif %}
"""


class WeComStarter(PlatformStarter):
    modes = (_ROBOT, _CALLBACKS)
    questions = (
        Question("wecom_user", "Your WeCom userid (通讯录 > 账号)", WeComId, help="The first person's WeCom userid."),
        Question("corp_id", "The company's id (我的企业 > 企业ID)", _ID, help="The WeCom company's id."),
        Question("agent_id", "The app's AgentId", _NUMBER, help="The WeCom app's AgentId."),
        Question("robot_id", "The smart robot's Bot ID", _ID, help="The smart robot's Bot ID.", only_in=_ROBOT),
        Question("wecom_secret", "The app's Secret", Secret, is_secret=True),
        Question("wecom_robot_secret", "The smart robot's Secret", Secret, only_in=_ROBOT, is_secret=True),
        Question("wecom_token", "The callback's Token (接收消息)", Secret, only_in=_CALLBACKS, is_secret=True),
        Question("wecom_aes_key", "The callback's EncodingAESKey", AesKey, only_in=_CALLBACKS, is_secret=True),
    )
    account_question = "wecom_user"

    def section(self, mode: Mode, answers: Answers) -> str:
        return render_yaml(_SECTION, robot=mode == _ROBOT, **answers)

    def timezone(self, answers: Answers) -> str | None:
        return "Asia/Shanghai"

    def steps_with_secrets(self, mode: Mode) -> list[str]:
        return [_VERIFY_ONCE] if mode == _ROBOT else []

    def steps_after_serve(self, mode: Mode, address: str) -> list[str]:
        if mode == _ROBOT:
            return ["Send the robot any message, as it may write only to those who have written to it."]
        return [f"Under the WeCom app's 接收消息, save the URL {address}/wecom/callback", _TRUST_IP]
