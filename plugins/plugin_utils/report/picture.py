"""Where the topology's boxes and lines go. The template draws them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._switch.model import natural
from ..audit.names import fold
from ..audit.rule import PASS, UNKNOWN
from .text import Document, clip, counted, grouped, one_line, rank, worst_of

# In pixels. A row may be wider than the canvas; the picture is then scaled down.
CANVAS, WIDEST = 620, 800
MARGIN, GAP, TIER_GAP = 14, 8, 62
NAME_HEIGHT, NOTE_HEIGHT, CHARACTER = 26, 19, 7.3
LONGEST_LABEL = 18
MOST_BOXES_PER_TIER = 64
MOST_LINES_ACROSS_GRIDS = 8

Point = tuple[float, float]


@dataclass
class Box:
    name: str
    status: str
    title: str
    foreign: bool = False
    # Of the hosts folded into a leaf.
    note: str = ""
    note_status: str = PASS
    x: float = 0
    y: float = 0
    width: float = 0

    @property
    def label(self) -> str:
        return one_line(self.name, LONGEST_LABEL)

    @property
    def height(self) -> int:
        return NAME_HEIGHT + (NOTE_HEIGHT if self.note else 0)


@dataclass
class Line:
    path: str
    status: str
    title: str
    mark: Point
    # Set on a trunk, which stands for all the links between two tiers.
    caption: str = ""


@dataclass
class Band:
    """One tier: a row of boxes, or a framed grid if they are too many."""

    boxes: list[Box]
    columns: int = 1
    top: float = 0
    bottom: float = 0

    @property
    def is_grid(self) -> bool:
        return len(self.boxes) > self.columns


@dataclass
class Picture:
    width: float
    height: float
    folded: bool
    bands: list[Band]
    lines: list[Line]


def draw(topology: Document) -> Picture | None:
    nodes, links = topology["nodes"], topology["links"]
    if not nodes:
        return None
    tiers: dict[int, list[Box]] = defaultdict(list)
    for name in sorted(nodes, key=natural):
        node = nodes[name]
        about = "not audited" if node["kind"] == "foreign" else node["status"] if node["readable"] else "not read"
        tiers[node["tier"]].append(Box(name, node["status"], f"{clip(name, 200)}: {about}", node["kind"] == "foreign"))
    folded = _row_width(tiers.get(0, ())) > WIDEST and len(tiers) > 1
    if folded:
        _fold_hosts(tiers, links)
    elif 0 in tiers:
        _put_hosts_under_their_leaves(tiers[0], links)

    troubled = {link[end]["node"] for link in links if link["status"] != PASS for end in "ab"}
    bands = {tier: Band(_worst_few(tiers[tier], troubled)) for tier in sorted(tiers, reverse=True)}
    width = max([CANVAS, *(row for band in bands.values() if (row := _row_width(band.boxes)) <= WIDEST)])
    top: float = MARGIN
    for band in bands.values():
        _place(band, top, width)
        top = band.bottom + TIER_GAP
    lines = _lines(bands, nodes, links, width)
    bottom = max([top - TIER_GAP, *(line.mark[1] for line in lines)])
    return Picture(width, bottom + MARGIN, folded, list(bands.values()), lines)


def _box_width(boxes: Sequence[Box]) -> int:
    return round(max([44, *(max(len(box.label) * CHARACTER + 14, len(box.note) * 6 + 12) for box in boxes)]))


def _row_width(boxes: Sequence[Box]) -> int:
    return len(boxes) * (_box_width(boxes) + GAP) - GAP + 2 * MARGIN


def _put_hosts_under_their_leaves(hosts: list[Box], links: Sequence[Document]) -> None:
    leaves = defaultdict(list)
    for link in links:
        leaves[link["a"]["node"]].append(natural(link["b"]["node"]))
    hosts.sort(key=lambda box: (box.name not in leaves, min(leaves.get(box.name, [[]]))))


def _fold_hosts(tiers: dict[int, list[Box]], links: Sequence[Document]) -> None:
    hosts = {box.name: box for box in tiers.pop(0)}
    below = defaultdict(list)
    for link in links:
        if link["a"]["node"] in hosts and link["b"]["node"] not in hosts:
            below[link["b"]["node"]].append(link)
    loose = dict(hosts)
    for leaf in (box for boxes in tiers.values() for box in boxes if box.name in below):
        names = {link["a"]["node"] for link in below[leaf.name]}
        for name in names:
            loose.pop(name, None)
        leaf.note = _note(len(names), below[leaf.name])
        leaf.note_status = worst_of(link["status"] for link in below[leaf.name])
        leaf.title += f"\n{clip(fold(names), 200)}"
    if loose:
        status = worst_of(box.status for box in loose.values())
        tiers[0] = [Box(counted(len(loose), "node"), status, clip(fold(loose), 200), note="on no known leaf")]


def _note(hosts: int, links: Sequence[Document]) -> str:
    """A host's own faults stay out: with a leaf for each rail, one host would colour eight leaves."""
    statuses = [link["status"] for link in links]
    unknown = statuses.count(UNKNOWN)
    bad = len(statuses) - statuses.count(PASS) - unknown
    return f"{bad}/{len(links)} bad" if bad else f"{unknown} unknown" if unknown else counted(hosts, "host")


def _worst_few(boxes: list[Box], troubled: set[str]) -> list[Box]:
    if len(boxes) <= MOST_BOXES_PER_TIER:
        return boxes
    ranked = sorted(boxes, key=lambda box: (rank(worst_of([box.status, box.note_status])), box.name not in troubled))
    kept, rest = ranked[: MOST_BOXES_PER_TIER - 1], ranked[MOST_BOXES_PER_TIER - 1 :]
    status = worst_of(status for box in rest for status in (box.status, box.note_status))
    others = Box(f"{len(rest):,} more", status, clip(fold(box.name for box in rest), 200))
    return [*sorted(kept, key=lambda box: natural(box.name)), others]


def _place(band: Band, top: float, canvas: float) -> None:
    width, room = _box_width(band.boxes), canvas - 2 * MARGIN + GAP
    band.columns = min(len(band.boxes), int(room // (width + GAP)))
    pitch = room / band.columns
    width = round(pitch - GAP if band.is_grid else max(width, min(pitch - GAP, 92)))
    row_height = max(box.height for box in band.boxes) + GAP
    for place, box in enumerate(band.boxes):
        row, column = divmod(place, band.columns)
        box.x = round(MARGIN + column * pitch + (pitch - GAP - width) / 2)
        box.y, box.width = top + row * row_height, width
    band.top, band.bottom = top, band.boxes[-1].y + row_height - GAP


def _lines(bands: dict[int, Band], nodes: Document, links: Sequence[Document], width: float) -> list[Line]:
    """One line for all the links between two boxes. To a grid there is one trunk, and lines for the worst links."""
    boxes = {(tier, box.name): box for tier, band in bands.items() for box in band.boxes}
    lines = []
    for between in grouped(links, lambda link: (nodes[link["a"]["node"]]["tier"], nodes[link["b"]["node"]]["tier"])):
        tiers = [nodes[between[0][end]["node"]]["tier"] for end in "ab"]
        pairs = [
            (boxes[lower], boxes[upper], cables)
            for cables in grouped(between, lambda link: (link["a"]["node"], link["b"]["node"]))
            if (lower := (tiers[0], cables[0]["a"]["node"])) in boxes
            and (upper := (tiers[1], cables[0]["b"]["node"])) in boxes
        ]
        if not any(bands[tier].is_grid for tier in tiers if tier in bands):
            lines += [_line(cables, *_straight(a, b)) for a, b, cables in pairs]
        elif all(tier in bands for tier in tiers):
            below, above = bands[tiers[0]], bands[tiers[1]]
            bad = [pair for pair in pairs if any(cable["status"] != PASS for cable in pair[2])]
            bad = bad if len(bad) <= MOST_LINES_ACROSS_GRIDS else []
            lines += [_line(cables, *_between_columns(a, below, b, above)) for a, b, cables in bad]
            if below is not above:
                lines.append(_trunk(below, between, width, marked=not bad))
    return sorted(lines, key=lambda line: (not line.caption, -rank(line.status)))


def _line(cables: Sequence[Document], path: str, mark: Point) -> Line:
    ends = [
        f"{clip(cables[0][end]['node'], 60)} {clip(fold(cable[end]['port'] or '?' for cable in cables), 60)}"
        for end in "ab"
    ]
    status = worst_of(cable["status"] for cable in cables)
    return Line(path, status, f"{ends[0]} to {ends[1]}: {status}", (round(mark[0]), round(mark[1])))


def _straight(lower: Box, upper: Box) -> tuple[str, Point]:
    x1, y1 = upper.x + upper.width / 2, upper.y + upper.height
    x2, y2 = lower.x + lower.width / 2, lower.y
    if lower.y == upper.y:
        sag = min(24, 12 + abs(x2 - x1) / 20)
        return f"M{x1} {y1}Q{(x1 + x2) / 2} {y1 + 2 * sag:.0f} {x2} {y2 + lower.height}", ((x1 + x2) / 2, y1 + sag)
    # The mark is off the middle, where the lines of a full mesh cross.
    return f"M{x1} {y1}L{x2} {y2}", (x2 + (x1 - x2) * 0.3, y2 + (y1 - y2) * 0.3)


def _between_columns(lower: Box, lower_band: Band, upper: Box, upper_band: Band) -> tuple[str, Point]:
    """A straight line would run across other boxes."""
    start = _way_out(lower, lower_band, upwards=True)
    end = _way_out(upper, upper_band, upwards=upper_band is lower_band)
    path = "M" + "L".join(f"{x} {y}" for x, y in (*start, *reversed(end)))
    return path, ((start[-1][0] + end[-1][0]) / 2, (start[-1][1] + end[-1][1]) / 2)


def _way_out(box: Box, band: Band, upwards: bool) -> list[Point]:
    if not band.is_grid:
        return [(box.x + box.width / 2, box.y if upwards else box.y + box.height)]
    gutter, y = box.x - GAP / 2, box.y + NAME_HEIGHT / 2
    return [(box.x, y), (gutter, y), (gutter, band.top - 6 if upwards else band.bottom + 6)]


def _trunk(lower: Band, links: Sequence[Document], width: float, marked: bool) -> Line:
    failing = sum(link["status"] != PASS for link in links)
    caption = counted(len(links), "link") + (f", {failing:,} not passing" if failing else "")
    x, y = round(width / 2), lower.top - TIER_GAP
    status = worst_of(link["status"] for link in links) if marked else PASS
    return Line(f"M{x} {y + 6}v{TIER_GAP - 12}", status, caption, (x, y + TIER_GAP / 2), caption)
