"""The audit log, the figures and the switches."""

from nodgate_bot.chat.wording import Phrases
from nodgate_bot.console.routing import Page

PAGES: list[Page] = []
PHRASES: Phrases = {
    "admin.tab.overview": ("Overview", "概览"),
    "admin.tab.switches": ("Switches", "开关"),
    "admin.tab.audit": ("Audit log", "审计日志"),
    "admin.tab.delegations": ("Delegations", "委托"),
    "admin.tab.deliveries": ("Undelivered", "未送达"),
    "admin.tab.sessions": ("Sessions", "登录会话"),
}
