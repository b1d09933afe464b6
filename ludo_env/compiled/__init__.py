"""What makes the rules fast: compilation, and loops over many games.

Only this folder imports numba. `compiler.py`, `cache.py` and `jit.py` lean on its internals, and
`records.py`, `vectors.py` and `matrices.py` emit LLVM. Run `tests/env/compiled` before allowing a
newer numba.

To write a kernel, mark it `@kernel`, and its helpers `@inline` or `@subroutine`.

- It cannot allocate, and has no inner functions, comprehensions, array expressions or default
  arguments.
- There are no bounds checks, so validate in Python.
- It is serial and releases the GIL, and threads spread it over cores.
- Ctrl-C waits for it to return, so give each call only a little work.
- A loop over games vectorises only if its body has no branch on a game, and no table. `python -m
  benchmarks.machine_code` shows whether the hottest loops still do, for AVX2, AVX-512 and ARM64. On
  ARM64, part of the bots' code stays scalar.
- Every kernel that one game needs must be `@light`, so that the first game waits for no compiler.
"""
