"""What the inbox and the request page say, besides what a card says."""

from nodgate_bot.chat.wording import Phrases

PHRASES: Phrases = {
    "inbox.lead": ("Nothing here runs until it is approved.", "以下操作在批准之前都不会执行。"),
    "inbox.older": ("Show more", "查看更多"),
    "request.left": ("{span} left", "剩余 {span}"),
    "request.decision": ("Your decision", "您的决定"),
    "request.state": ("Where it stands", "当前状态"),
    "request.votes": ("Who has voted", "表决记录"),
    "request.no-votes": ("Nobody has voted yet.", "还没有人表决。"),
    "request.details": ("Details", "详细信息"),
    "request.policy": ("Policy", "策略"),
    "request.asked": ("Asked", "发起时间"),
    "request.version": ("Version", "版本"),
    "request.run": ("Run", "执行"),
    "request.read": ("Read exactly what will be sent", "查看将要发送的内容"),
    "request.irreversible": ("Once sent, this cannot be undone.", "一旦发送便无法撤销。"),
    "request.prose": (
        "The requester’s own words, which nodgate has not checked.",
        "以下是发起方自己的表述，nodgate 未作核实。",
    ),
    "request.frozen": (
        "Frozen by nodgate. An approval covers this and nothing else.",
        "已由 nodgate 冻结，批准仅对以下内容有效。",
    ),
    "request.changed": ("What changed since the last version", "与上一版相比的变化"),
    "request.added": ("added:", "新增："),
    "request.removed": ("removed:", "删除："),
    "request.earlier": ("See the last version", "查看上一版"),
    "request.later": ("Open the newer version", "打开新版本"),
    "request.lent": ("You vote in place of {name}.", "您正在代 {name} 表决。"),
    "request.fix": ("Nothing was recorded. Please correct the marked fields.", "尚未提交，请更正标出的内容。"),
    "request.not-recorded": ("Your answer was not recorded.", "您的答复未被记录。"),
    "request.sign-in": ("Sign in again", "重新登录"),
    "request.edit": ("Edit the request", "修改请求"),
    "request.back": ("Back to the request", "返回请求"),
    "edit.save": ("Save and ask again", "保存并重新发起"),
    "edit.unchanged": ("Nothing differs from the request as it stands.", "内容与当前请求相同，未作修改。"),
    "done.decided": ("Your answer is recorded.", "已记录您的答复。"),
    "done.counted": ("Your approval is counted. Others must still agree.", "已记录，等待他人同意。"),
    "done.edited": ("Your edit made this new request.", "已根据您的修改生成新的请求。"),
}
