"""Where a map's labels go, so that none covers a point or another label."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

Point = tuple[float, float]

DOT = 6  # the room that a point keeps round itself
GAPS = (8, 20, 34, 50, 68, 88)  # between a point and its label, nearest first
# Left and right come first, then the other multiples of 45 degrees, then the rest.
ANGLES = sorted(range(0, 360, 15), key=lambda angle: (angle % 180 > 0, angle % 45 > 0))


class Box(NamedTuple):
    left: float
    low: float
    right: float
    high: float

    def overlaps(self, other: "Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.low < other.high and other.low < self.high

    def nearest_to(self, point: Point) -> Point:
        return min(max(point[0], self.left), self.right), min(max(point[1], self.low), self.high)


def place_labels(points: Sequence[Point], sizes: Sequence[Point], frame: Box) -> list[Box | None]:
    """A box for each label that covers no point and no other label, or None if there is no room."""
    taken = [Box(x - DOT, y - DOT, x + DOT, y + DOT) for x, y in points]
    labels: list[Box] = []
    lines: list[Box] = []  # from points to their labels, as rows of specks
    placed: list[Box | None] = [None] * len(points)
    waiting = list(range(len(points)))
    # Everyone tries the nearest ring before anyone tries the next. The last pass may cross lines.
    for tidy, gap in product((True, False), GAPS):
        for at in waiting:
            for box in _ring(points[at], sizes[at], gap, frame):
                if any(map(box.overlaps, taken)):
                    continue
                line = _specks(points[at], box.nearest_to(points[at]))
                crosses = (speck.overlaps(label) for speck in line for label in labels)
                if tidy and (any(map(box.overlaps, lines)) or any(crosses)):
                    continue
                placed[at] = box
                taken.append(box)
                labels.append(box)
                lines += line
                break
        waiting = [at for at in waiting if placed[at] is None]
    return placed


def _ring(point: Point, size: Point, gap: int, frame: Box) -> Iterator[Box]:
    x, y = point
    width, height = size
    for angle in map(math.radians, ANGLES):
        across, up = round(math.cos(angle), 3), round(math.sin(angle), 3)
        reach = max(abs(across), abs(up))
        left = round(x + gap * across + (across / reach - 1) * width / 2)
        low = round(y + gap * up + (up / reach - 1) * height / 2)
        if frame.left <= left <= frame.right - width and frame.low <= low <= frame.high - height:
            yield Box(left, low, left + width, low + height)


def _specks(start: Point, end: Point) -> list[Box]:
    steps = int(math.dist(start, end) // 6)
    specks = []
    for step in range(1, steps):
        along = step / steps
        x = start[0] + (end[0] - start[0]) * along
        y = start[1] + (end[1] - start[1]) * along
        specks.append(Box(x, y, x, y))
    return specks
