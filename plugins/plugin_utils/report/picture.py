"""Where the topology's boxes and lines go. The template draws them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...module_utils._nvue.ranges import natural
from ..audit.names import fold
from ..audit.rule import PASS, UNKNOWN
from .text import Document, clip, counted, grouped, one_line, rank, worst_of

# In pixels. A row may be wider than the canvas by a third; the picture is then scaled down.
CANVAS, WIDEST = 580, 780
MARGIN, GAP, TIER_GAP = 14, 8, 62
NAME_HEIGHT, NOTE_HEIGHT, CHARACTER = 26, 15, 7.3
LONGEST_LABEL = 18
MOST_BOXES_PER_TIER = 64
MOST_LINES_ACROSS_GRIDS = 8


@dataclass
class Box:
    name: str
    status: str
    title: str
    foreign: bool = False
    # Of the hosts folded into a leaf.
    notes: list[str] = field(default_factory=list)
    notes_status: str = PASS
    x: float = 0
    y: float = 0
    width: float = 0

    @property
    def label(self) -> str:
        return one_line(self.name, LONGEST_LABEL)

    @property
    def height(self) -> int:
        return NAME_HEIGHT + (NOTE_HEIGHT * len(self.notes) + 6 if self.notes else 0)


@dataclass
class Line:
    path: str
    status: str
    title: str
    mark: tuple[float, float]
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
    texts = [len(box.label) * CHARACTER for box in boxes] + [len(note) * 6 for box in boxes for note in box.notes]
    return round(max([44, *texts])) + 14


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
        leaf.notes_status, state = _state_of_hosts([hosts[name] for name in names], below[leaf.name])
        leaf.notes = [counted(len(names), "host"), state]
        leaf.title += f"\n{clip(fold(names), 200)}"
    if loose:
        status = worst_of(box.status for box in loose.values())
        notes = ["no known leaf"]
        tiers[0] = [Box(counted(len(loose), "host"), status, clip(fold(loose), 200), notes=notes, notes_status=UNKNOWN)]


def _state_of_hosts(hosts: Sequence[Box], links: Sequence[Document]) -> tuple[str, str]:
    for statuses, words in (([link["status"] for link in links], "bad"), ([box.status for box in hosts], "faulty")):
        status = worst_of(statuses)
        if status != PASS:
            number = sum(one != PASS and (one == UNKNOWN) == (status == UNKNOWN) for one in statuses)
            return status, f"{number:,} {'unsure' if status == UNKNOWN else words}"
    return PASS, "ok"


def _worst_few(boxes: list[Box], troubled: set[str]) -> list[Box]:
    if len(boxes) <= MOST_BOXES_PER_TIER:
        return boxes
    ranked = sorted(boxes, key=lambda box: (rank(worst_of([box.status, box.notes_status])), box.name not in troubled))
    kept, rest = ranked[: MOST_BOXES_PER_TIER - 1], ranked[MOST_BOXES_PER_TIER - 1 :]
    status = worst_of(status for box in rest for status in (box.status, box.notes_status))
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
        drawn = [_line(*pair) for pair in pairs]
        if drawn and any(bands[tier].is_grid for tier in tiers):
            drawn = sorted((line for line in drawn if line.status != PASS), key=lambda line: rank(line.status))
            drawn = drawn if len(drawn) <= MOST_LINES_ACROSS_GRIDS else []
            if tiers[0] != tiers[1]:
                drawn.append(_trunk(bands[min(tiers)], between, width))
        lines += drawn
    return sorted(lines, key=lambda line: (not line.caption, -rank(line.status)))


def _line(lower: Box, upper: Box, cables: Sequence[Document]) -> Line:
    ends = [
        f"{clip(cables[0][end]['node'], 60)} {clip(fold(c[end]['port'] or '?' for c in cables), 60)}" for end in "ab"
    ]
    status = worst_of(cable["status"] for cable in cables)
    title = f"{ends[0]} to {ends[1]}: {status}"
    if lower.y > upper.y:
        lower, upper = upper, lower
    x1, x2 = lower.x + lower.width / 2, upper.x + upper.width / 2
    y1, y2 = lower.y + lower.height, upper.y
    if lower.y == upper.y:
        sag = min(24, 12 + abs(x2 - x1) / 20)
        path = f"M{x1:.0f} {y1:.0f}Q{(x1 + x2) / 2:.0f} {y1 + 2 * sag:.0f} {x2:.0f} {upper.y + upper.height:.0f}"
        return Line(path, status, title, (round((x1 + x2) / 2), round(y1 + sag)))
    # Off the middle, where the lines of a full mesh cross.
    mark = round(x2 + (x1 - x2) * 0.3), round(y2 + (y1 - y2) * 0.3)
    return Line(f"M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}", status, title, mark)


def _trunk(lower: Band, links: Sequence[Document], width: float) -> Line:
    failing = sum(link["status"] != PASS for link in links)
    caption = counted(len(links), "link") + (f", {failing:,} not passing" if failing else "")
    x, y = round(width / 2), lower.top - TIER_GAP
    status = worst_of(link["status"] for link in links)
    return Line(f"M{x} {y + 6}v{TIER_GAP - 12}", status, caption, (x, y + TIER_GAP / 2), caption)
