"""One approval cycle, timed on nodgate and on what a team would otherwise assemble: `python -m benchmarks`.

Every contender uses uvloop and the same garbage collector settings, and acknowledges a tap only once it is durable.
A full run needs about 3 GB of disk, or 9 GB with a million waiting runs. Give `--folder` if the temporary folder is in
memory, where a flush costs nothing. Waiting runs are compared after 15 idle seconds, with the files in the cache.
"""
