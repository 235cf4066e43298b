"""Graph algorithms. Each is written with pipes, for any engine, and again over kernels, for graphs that fit in memory.

`graph` is what users call, and `running` picks the way. `piped` and `interned` are the graph as each way sees it.
"""
