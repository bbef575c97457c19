"""Draws the README's chart, docs/speed.svg, from the first table of docs/performance.md."""

import argparse
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
COLOURS = {
    "PyTorch": "#c9ced6",
    "ONNX Runtime": "#9aa3b0",
    "OpenVINO": "#667080",
    "weft": "#d9531e",
}
WIDTH, LEFT, TOP, BAR, GAP = 720, 170, 62, 13, 14


def speeds() -> dict[str, dict[str, float]]:
    """For each model, how many times as fast as PyTorch each engine is."""
    table = re.findall(r"(?:^\|.*\n)+", (DOCS / "performance.md").read_text(), re.M)[0]
    header, _, *rows = ([cell.strip() for cell in row.split("|")] for row in table.splitlines())
    times = {row[1]: {e: float(row[header.index(e)]) for e in COLOURS} for row in rows}
    return {model: {e: ms["PyTorch"] / ms[e] for e in ms} for model, ms in times.items()}


def chart(models: dict[str, dict[str, float]]) -> str:
    scale = (WIDTH - LEFT - 50) / max(max(each.values()) for each in models.values())
    group = len(COLOURS) * BAR + GAP
    height = TOP + len(models) * group
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="22" font-size="15">Inference on a CPU: times as fast as PyTorch</text>',
    ]
    for k, (engine, colour) in enumerate(COLOURS.items()):
        x = LEFT + 125 * k
        parts.append(f'<rect x="{x}" y="36" width="11" height="11" fill="{colour}"/>')
        parts.append(f'<text x="{x + 16}" y="46">{engine}</text>')
    for row, (model, each) in enumerate(models.items()):
        y = TOP + row * group
        parts.append(
            f'<text x="{LEFT - 10}" y="{y + 2 * BAR + 4}" text-anchor="end">{model}</text>'
        )
        for engine, speed in each.items():
            length = round(speed * scale)
            parts += [
                f'<rect x="{LEFT}" y="{y}" width="{length}" height="{BAR - 1}"'
                f' fill="{COLOURS[engine]}"/>',
                f'<text x="{LEFT + length + 5}" y="{y + 10}" font-size="11">{speed:.2f}</text>',
            ]
            y += BAR
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if it is out of date")
    path, drawn = DOCS / "speed.svg", chart(speeds())
    if not parser.parse_args().check:
        path.write_text(drawn)
    elif path.read_text() != drawn:
        raise SystemExit(f"{path} is out of date. Run bench/chart.py.")
