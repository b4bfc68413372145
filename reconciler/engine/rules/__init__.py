"""Exact values for rules: specs are bound to measures, and measures are taken in shared scans.

    binding     a rule's names and SQL, resolved against a table: a `BoundRule`
    readings    its `Gauge` lists the `Probe`s that its metric needs, each a measure of a selection
    meter       answers probes from the log and from earlier runs, and has the rest scanned
    scans       one pass for many probes: each batch is a `Frame`, narrowed and split into `Groups`
    measures    what adds up across batches; `tallies` has what needs every distinct value
    readings    the gauge turns what was measured into a `Reading` for each group

`new_rows` takes the meter's place for a commit, and `windows` reads the profile's metric rows.
"""
