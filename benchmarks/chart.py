"""The race as an SVG of bars. It brings its own background, light or dark, so that it reads on any page."""

from html import escape

from benchmarks.driver import medians
from benchmarks.race import Race

_WIDTH, _TOP, _ROW, _BAR, _LONGEST = 860, 64, 32, 18, 230
_PANELS = (
    (220, "Cycles a second", "more is better", "cycles_per_second", "{:.0f}"),
    (540, "Tap to write when idle, p50", "less is better", "idle_tap_to_write_p50_ms", "{:.1f} ms"),
)
_STYLE = """
svg { --paper: #fff; --ink: #1f2328; --soft: #59636e; --ours: #0969da; --theirs: #8c959f }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e6edf3; --soft: #9198a1; --ours: #4493f8; --theirs: #6e7681 }
}
text { font: 14px system-ui, sans-serif; fill: var(--ink) }
.heading { font-weight: 600 } .hint { font-size: 12px; fill: var(--soft) } .paper { fill: var(--paper) }
.nodgate { fill: var(--ours) } .peer { fill: var(--theirs) }
.ceiling { fill: none; stroke: var(--theirs); stroke-dasharray: 4 3 }
"""


def svg(race: Race) -> str:
    height = _TOP + _ROW * len(race) + 8
    tops = range(_TOP, height - 8, _ROW)
    shapes = [
        f'<text x="204" y="{top + 14}" text-anchor="end">{escape(each.name.replace("`", ""))}</text>'
        for each, top in zip(race, tops, strict=True)
    ]
    for left, heading, hint, name, wording in _PANELS:
        shapes.append(f'<text class="heading" x="{left}" y="30">{heading}</text>')
        shapes.append(f'<text class="hint" x="{left}" y="48">{hint}</text>')
        figures = [getattr(medians(rounds), name) for rounds in race.values()]
        for each, figure, top in zip(race, figures, tops, strict=True):
            length = round(_LONGEST * figure / max(figures))
            shapes.append(f'<rect class="{each.kind}" x="{left}" y="{top}" width="{length}" height="{_BAR}" rx="2"/>')
            shapes.append(f'<text x="{left + length + 8}" y="{top + 14}">{wording.format(figure)}</text>')
    opening = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" viewBox="0 0 {_WIDTH} {height}" role="img">',
        "<title>One approval cycle on nodgate and its peers</title>",
        f"<style>{_STYLE}</style>",
        f'<rect class="paper" width="{_WIDTH}" height="{height}" rx="6"/>',
    ]
    return "\n".join([*opening, *shapes, "</svg>\n"])
