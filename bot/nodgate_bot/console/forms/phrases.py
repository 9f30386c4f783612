"""What a form may say."""

from nodgate_bot.words import Phrases

PHRASES: Phrases = {
    "field.all": ("Values", "内容"),
    "field.required": ("required", "必填"),
    "field.unsaid": ("No answer", "不填"),
    "field.null": ("None", "无"),
    "field.row": ("Item {number}", "第 {number} 项"),
    "field.add": ("Add an item", "添加一项"),
    "field.add.to": ("Add an item to {name}", "添加一项：{name}"),
    "field.remove": ("Remove", "删除"),
    "field.remove.from": ("Remove item {number} from {name}", "删除{name}的第 {number} 项"),
    "field.full": ("No more items can be added here.", "无法再添加更多项。"),
    "field.date-time": (
        "With a time zone, such as 2030-01-31T09:00:00+08:00.",
        "需包含时区，例如 2030-01-31T09:00:00+08:00。",
    ),
    "field.not-integer": ("Write a whole number, such as 42.", "请填写整数，例如 42。"),
    "field.not-number": ("Write a number with no separators, such as 1250.5.", "请填写不带分隔符的数字，例如 1250.5。"),
    "field.not-json": ("This is not valid JSON: {cause}", "这不是有效的 JSON：{cause}"),
    "field.not-object": ("Write a JSON object, between {{ and }}.", "请填写以 {{ 和 }} 包围的 JSON 对象。"),
    "field.not-listed": ("Choose from the listed options.", "请从列出的选项中选择。"),
    "field.bad-rows": (
        "These items are not the ones that were shown, or are too many. Check them and send again.",
        "这些条目与页面显示的不符，或数量过多。请核对后重新提交。",
    ),
}
