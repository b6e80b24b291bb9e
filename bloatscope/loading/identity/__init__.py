"""Decides who a run or a call is, across files and loads. Nothing here touches the store.

Where two of these rules conflict, the earlier wins:

1. Different conversations never join.
2. A load only adds to what is known.
3. A call that was paid for once is counted once.
4. A transcript that grew or was edited is the same run.
5. For records of single calls, neither their order nor their split into files matters.
"""
