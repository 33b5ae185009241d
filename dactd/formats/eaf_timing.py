"""Resolves the times and order of EAF annotations from their time slots and references."""

import math
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element


class Position(NamedTuple):
    start: float  # milliseconds
    end: float
    is_aligned: bool
    sort_key: tuple[int, ...]  # orders annotations with equal times


def _find_roots(links: dict[str, str]) -> dict[str, tuple[str, int]]:
    """Map each key of `links` to the last ID of its chain and the distance to that ID."""
    roots: dict[str, tuple[str, int]] = {}
    for key in links:
        chain, current = [], key
        while current in links and current not in roots:
            chain.append(current)
            current = links[current]
            if len(chain) > len(links):
                raise ValueError(f"the references from {key} form a cycle")
        root, root_distance = roots.get(current, (current, 0))
        roots |= {node: (root, distance) for distance, node in enumerate(reversed(chain), root_distance + 1)}
    return roots


def _read_slot_pairs(tier: Element) -> dict[str, tuple[str, str]]:
    return {
        element.attrib["ANNOTATION_ID"]: (element.attrib["TIME_SLOT_REF1"], element.attrib["TIME_SLOT_REF2"])
        for element in tier.iter("ALIGNABLE_ANNOTATION")
    }


def _resolve_alignable_positions(root: Element) -> Iterator[tuple[str, Position]]:
    """An unaligned boundary extends to the nearest aligned time slot in its chain of adjacent annotations."""
    times = {slot.attrib["TIME_SLOT_ID"]: float(slot.get("TIME_VALUE", math.nan)) for slot in root.iter("TIME_SLOT")}
    tiers = [_read_slot_pairs(tier) for tier in root.iter("TIER")]
    unaligned_slots = {slot for slot, time in times.items() if math.isnan(time)}
    unaligned_pairs = [pair for tier in tiers for pair in tier.values() if not unaligned_slots.isdisjoint(pair)]
    for tier in tiers:
        # This tier's links take precedence; its parent's continue the chain where those end.
        pairs = [(first, last) for first, last in (*unaligned_pairs, *tier.values()) if first != last]
        start_roots = _find_roots({last: first for first, last in pairs if last in unaligned_slots})
        end_roots = _find_roots({first: last for first, last in pairs if first in unaligned_slots})
        for annotation_id, (first, last) in tier.items():
            start_slot, index = start_roots.get(first, (first, 0))
            start, end = times[start_slot], times[end_roots.get(last, (last, 0))[0]]
            # An annotation with only one known boundary is given a duration of 1 ms.
            start, end = end - 1 if math.isnan(start) else start, start + 1 if math.isnan(end) else end
            yield annotation_id, Position(start, end, unaligned_slots.isdisjoint((first, last)), (index,))


def resolve_positions(root: Element) -> dict[str, Position]:
    """By annotation ID. A reference annotation inherits its parent's times and is ordered by PREVIOUS_ANNOTATION."""
    positions = dict(_resolve_alignable_positions(root))
    references = {element.attrib["ANNOTATION_ID"]: element for element in root.iter("REF_ANNOTATION")}
    parent_ids = {key: element.attrib["ANNOTATION_REF"] for key, element in references.items()}
    first_siblings = _find_roots(
        {key: previous_id for key, element in references.items() if (previous_id := element.get("PREVIOUS_ANNOTATION"))}
    )
    tier_count = len(root.findall("TIER"))
    for key, (_, depth) in sorted(_find_roots(parent_ids).items(), key=lambda item: item[1][1]):
        if depth > tier_count:
            raise ValueError(f"{key} has more ancestors than there are tiers")
        parent, (_, sibling_index) = positions[parent_ids[key]], first_siblings.get(key, (key, 0))
        positions[key] = parent._replace(sort_key=(*parent.sort_key, sibling_index))
    return positions
