#!/usr/bin/python3
"""
Draws a terminal's screen as SVG. man/top.svg comes from a running top in this way:

    tmux capture-pane -p -e -N | scripts/screen_to_svg.py > man/top.svg
"""

import html
import re
import sys
from dataclasses import dataclass, replace
from typing import Iterator, Optional

CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 18, 12
TEXT, GROUND = "#d8dee9", "#171a21"
BASIC = ["#000000", "#ff6b6b", "#8fd18a", "#f0c674", "#6cb6ff", "#d2a8ff", "#62d0dc", "#d8dee9"]
BLOCKS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Style:
    text: str = TEXT
    ground: Optional[str] = None
    is_bold: bool = False


def colour(number: int) -> str:
    """One of xterm's 256."""
    if number < 16:
        return BASIC[number % 8]
    if number >= 232:
        return "#" + f"{8 + 10 * (number - 232):02x}" * 3
    levels = [(number - 16) // step % 6 for step in (36, 6, 1)]
    return "#" + "".join(f"{level and 55 + 40 * level:02x}" for level in levels)


def restyle(style: Style, sequence: str) -> Style:
    codes = iter(int(code or 0) for code in sequence.split(";"))
    for code in codes:
        if code in (0, 1):
            style = replace(style, is_bold=True) if code else Style()
        elif 30 <= code <= 49:
            number = code % 10
            if number == 8:
                _, number = next(codes), next(codes)
            chosen = None if code % 10 == 9 else colour(number)
            style = replace(style, text=chosen or TEXT) if code < 40 else replace(style,
                                                                                  ground=chosen)
    return style


def box(column: float, row: float, columns: float, rows: float, fill: str) -> str:
    return (f'<rect x="{column * CELL_WIDTH:.1f}" y="{row * CELL_HEIGHT:.1f}" '
            f'width="{columns * CELL_WIDTH:.1f}" height="{rows * CELL_HEIGHT:.1f}" fill="{fill}"/>')


def shapes(text: str, column: int, row: int, style: Style) -> Iterator[str]:
    """Each word has its own place, and bars are boxes, so that no font can shift a column."""
    if style.ground:
        yield box(column, row, len(text), 1, style.ground)
    for match in re.finditer(f"━+╸?|╸|[{BLOCKS}]|[^ ━╸{BLOCKS}]+", text):
        word, left = match[0], column + match.start()
        if word[0] in "━╸":
            yield box(left, row + 0.4, len(word) - word.count("╸") / 2, 0.2, style.text)
        elif word in BLOCKS:
            height = (BLOCKS.index(word) + 1) / 8
            yield box(left, row + 1 - height, 1, height, style.text)
        else:
            weight = ' font-weight="bold"' if style.is_bold else ""
            yield (f'<text x="{left * CELL_WIDTH:.1f}" y="{(row + 0.75) * CELL_HEIGHT:.1f}" '
                   f'fill="{style.text}"{weight}>{html.escape(word)}</text>')


def main() -> None:
    lines = sys.stdin.buffer.read().decode().splitlines()
    style, columns, drawn = Style(), 0, list[str]()
    for row, line in enumerate(lines):
        column = 0
        for sequence, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
            if text:
                drawn += shapes(text, column, row, style)
                column += len(text)
            else:
                style = restyle(style, sequence)
        columns = max(columns, column)
    width, height = columns * CELL_WIDTH + 2 * MARGIN, len(lines) * CELL_HEIGHT + 2 * MARGIN
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height}" '
          f'width="{width:.0f}" height="{height}" font-size="14" '
          'font-family="DejaVu Sans Mono, Menlo, Liberation Mono, Consolas, monospace">',
          f'<rect width="100%" height="100%" rx="8" fill="{GROUND}"/>',
          f'<g transform="translate({MARGIN} {MARGIN})" shape-rendering="crispEdges">', *drawn,
          "</g></svg>", sep="\n")


if __name__ == "__main__":
    main()
