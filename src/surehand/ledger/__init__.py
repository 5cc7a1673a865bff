"""The ledger: the one memory of whether a write happened.

`entry.py` says what it holds and `machine.py` how that changes. It has two back ends: `memory.py`, and the store's
`entries.py`.
"""
