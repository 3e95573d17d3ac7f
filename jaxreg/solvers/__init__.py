"""The algorithms. Each is a pure `init` and `step`; a step is told the cost at the point that it asked for.

No step evaluates a cost itself, so the same one serves inside `lax.while_loop` and in a Python loop that reads
the data block by block.
"""
