"""What the sign-in and account pages say."""

from nodgate_bot.words import Phrases

PHRASES: Phrases = {
    "sign-in": ("Sign in", "登录"),
    "sign-in.lead": ("See what is waiting for your decision.", "查看待您审批的请求。"),
    "sign-in.again": ("Confirm that it is you", "请再次验证身份"),
    "sign-in.again.lead": (
        "This decision needs a fresh sign-in, and not through a chat account.",
        "此审批需要重新登录，且不能使用聊天账号登录。",
    ),
    "sign-in.name": ("Name", "用户名"),
    "sign-in.password": ("Password", "密码"),
    "sign-in.or": ("or", "或"),
    "sign-in.with": ("Sign in with {provider}", "使用 {provider} 登录"),
    "sign-in.wecom-scan": ("Scan a code with WeCom", "企业微信扫码登录"),
    "sign-in.wecom-inside": ("Continue inside the WeCom app", "在企业微信内直接登录"),
    "sign-in.none": (
        "No way to sign in is set up for this. Ask whoever runs the gateway to run this command, and to paste the"
        " line that it prints under your name in the configuration file:",
        "尚未配置可用的登录方式。请网关管理员运行以下命令，并把输出的一行粘贴到配置文件中您的名字下：",
    ),
    "sign-in.failed.wrong-password": ("That name and password do not match.", "用户名或密码不正确。"),
    "sign-in.failed.too-many": (
        "Too many tries. Wait a few minutes, then try again.",
        "尝试次数过多，请几分钟后重试。",
    ),
    "sign-in.failed.stale": (
        "That sign-in took too long, or began in another browser. Please start again.",
        "登录已超时，或并非从此浏览器发起。请重新登录。",
    ),
    "sign-in.failed.declined": ("The sign-in was cancelled or declined.", "登录已取消或被拒绝。"),
    "sign-in.failed.unverified": (
        "The provider’s answer could not be verified. If it happens again, the gateway’s log says why.",
        "无法验证登录服务的应答。如再次出现，请查看网关日志。",
    ),
    "sign-in.failed.unreachable": (
        "The provider cannot be reached, or is not set up right. The gateway’s log says which.",
        "无法连接登录服务，或其配置有误。详情见网关日志。",
    ),
    "sign-in.failed.unmapped": (
        "That account is not linked to anyone here. Ask an admin to add it under your name.",
        "该账号尚未关联任何人员，请联系管理员添加。",
    ),
    "sign-in.failed.not-a-member": (
        "Only active, full members of this organisation can sign in.",
        "仅限本企业的在职正式成员登录。",
    ),
    "sign-in.failed.not-fresh": (
        "The provider did not confirm a fresh sign-in. Sign out there first, or use another way.",
        "登录服务未确认您已重新验证身份。请先在该服务退出登录，或改用其他方式。",
    ),
    "done.signed-out": ("You are signed out.", "您已退出登录。"),
    "done.sessions-ended": ("Signed out.", "已退出登录。"),
    "account.roles": ("Roles", "角色"),
    "account.no-roles": ("None. You see the requests that you have a part in.", "无。您可以查看与自己相关的请求。"),
    "account.chat": ("Chat accounts", "聊天账号"),
    "account.delegations": ("Delegations", "审批委托"),
    "account.sign-out": ("Sign out", "退出登录"),
    "account.sign-out-everywhere": ("Sign out everywhere", "退出所有设备"),
    "sessions": ("Sessions", "登录会话"),
    "sessions.mine": ("Where you are signed in", "已登录的设备"),
    "sessions.this": ("This browser", "当前浏览器"),
    "sessions.browser": ("Browser", "浏览器"),
    "sessions.wecom": ("WeCom", "企业微信"),
    "sessions.since": ("Since", "登录于"),
    "sessions.password": ("Password", "密码"),
}
