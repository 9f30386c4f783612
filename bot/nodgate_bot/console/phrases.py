"""What every page may say."""

from nodgate_bot.words import Phrases

PHRASES: Phrases = {
    "nav": ("Main", "主导航"),
    "nav.skip": ("Skip to the content", "跳到正文"),
    "nav.inbox": ("Inbox", "待办"),
    "nav.runs": ("Runs", "执行记录"),
    "nav.cases": ("Cases", "异常工单"),
    "nav.admin": ("Admin", "管理"),
    "nav.account": ("Account", "账号"),
    "pager": ("Pages", "分页"),
    "pager.previous": ("Previous", "上一页"),
    "pager.next": ("Next", "下一页"),
    "pager.number": ("Page {number}", "第 {number} 页"),
    "search": ("Search", "搜索"),
    "all": ("All", "全部"),
    "cancel": ("Cancel", "取消"),
    "unit.days": ("{count} d", "{count} 天"),
    "unit.hours": ("{count} h", "{count} 小时"),
    "unit.minutes": ("{count} min", "{count} 分钟"),
    "unit.seconds": ("{count} s", "{count} 秒"),
    "problem.400": ("That could not be done", "无法完成此操作"),
    "problem.403": ("This is not open to you", "您无权访问"),
    "problem.404": ("Nothing here for you", "没有可查看的内容"),
    "problem.409": ("That could not be done", "无法完成此操作"),
    "problem.413": ("That is over the limit of 1 MiB", "内容超过 1 MiB 的上限"),
    "problem.429": ("Too many tries", "尝试次数过多"),
    "problem.500": ("Something went wrong; the gateway’s log has the details", "出错了，详情见网关日志"),
    "problem.503": ("Please try again in a moment", "请稍后重试"),
    "problem.hidden": (
        "It does not exist, or your account has no part in it. A forwarded link gives no access.",
        "内容不存在，或与您的账号无关。转发的链接不会带来任何权限。",
    ),
    "problem.forged": (
        "This form is out of date or came from another site, so nothing was changed. Reload the page and try again.",
        "表单已过期或来自其他网站，未作任何更改。请刷新页面后重试。",
    ),
    "problem.chat-sign-in": (
        "External resume is off, so a sign-in through a chat account cannot do this. Sign in another way.",
        "外部恢复已关闭，通过聊天账号登录不能执行此操作。请改用其他方式登录。",
    ),
    "problem.behind": (
        "The rules are being updated, and this server does not have them yet. Nothing was changed.",
        "审批规则正在更新，此服务器尚未同步。未作任何更改。",
    ),
    "problem.home": ("Go to the inbox", "返回待办"),
}
