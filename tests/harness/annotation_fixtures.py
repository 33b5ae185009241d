"""Annotation files in the form that ELAN and Praat write."""

from pathlib import Path

from parselmouth.praat import call

EAF = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="" DATE="2024-05-01T10:00:00+01:00" FORMAT="3.0" VERSION="3.0"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
  <HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">
    <MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/Data/z%C3%A1znam%201.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="500"/>
  </HEADER>
  <TIME_ORDER>
    <TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="0"/><TIME_SLOT TIME_SLOT_ID="ts2" TIME_VALUE="1500"/>
    <TIME_SLOT TIME_SLOT_ID="ts3" TIME_VALUE="1400"/><TIME_SLOT TIME_SLOT_ID="ts4" TIME_VALUE="3000"/>
    <TIME_SLOT TIME_SLOT_ID="ts5"/><TIME_SLOT TIME_SLOT_ID="ts6"/>
  </TIME_ORDER>
  <TIER LINGUISTIC_TYPE_REF="text" PARTICIPANT="Jiří" TIER_ID="ortho-A">
    <ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2">
      <ANNOTATION_VALUE>jede to | do Brna</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
    <ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a2" TIME_SLOT_REF1="ts5" TIME_SLOT_REF2="ts6">
      <ANNOTATION_VALUE>aha</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
  </TIER>
  <TIER LINGUISTIC_TYPE_REF="text" TIER_ID="ortho-B">
    <ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a3" TIME_SLOT_REF1="ts3" TIME_SLOT_REF2="ts4">
      <ANNOTATION_VALUE>=přestupte
 v Kolíně</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
  </TIER>
  <TIER LINGUISTIC_TYPE_REF="tag" PARENT_REF="ortho-A" PARTICIPANT="Jiří" TIER_ID="DA-A">
    <ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a4" ANNOTATION_REF="a1">
      <ANNOTATION_VALUE>qy</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>
    <ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a5" ANNOTATION_REF="a2">
      <ANNOTATION_VALUE>qy</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>
  </TIER>
  <TIER LINGUISTIC_TYPE_REF="tag" PARENT_REF="ortho-B" TIER_ID="DA-B">
    <ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a6" ANNOTATION_REF="a3">
      <ANNOTATION_VALUE>ad</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>
  </TIER>
  <LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="text" TIME_ALIGNABLE="true"/>
  <LINGUISTIC_TYPE CONSTRAINTS="Symbolic_Association" LINGUISTIC_TYPE_ID="tag" TIME_ALIGNABLE="false"/>
</ANNOTATION_DOCUMENT>
"""


def write_textgrid(path, tiers, save_command="Save as text file", start=0):
    """Save with Praat. Each tier is a list of intervals (start, end, label) or of (time, label) pairs."""
    point_tiers = [name for name, entries in tiers.items() if entries and len(entries[0]) == 2]
    grid = call("Create TextGrid", start, 200, " ".join(tiers), " ".join(point_tiers))
    for tier, (name, entries) in enumerate(tiers.items(), 1):
        if name in point_tiers:
            for point in entries:
                call(grid, "Insert point", tier, *point)
            continue
        for time in {time for entry in entries for time in entry[:2]} - {start, 200}:
            call(grid, "Insert boundary", tier, time)
        for entry_start, _, label in entries:
            call(grid, "Set interval text", tier, call(grid, "Get high interval at time", tier, entry_start), label)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    call(grid, save_command, str(Path(path).absolute()))
    return Path(path)
