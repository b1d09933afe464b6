"""`python -m benchmarks.machine_code` shows how the engine's hottest loops vectorise.

It compiles them for other processors, and runs nothing, so any machine can check all three.
"""

import re
from collections.abc import Callable

import llvmlite.binding as llvm
import numba

from ludo_env.compiled.bots import BOTS
from ludo_env.compiled.compiler import llvm_text, optimise
from ludo_env.compiled.loop import LANES, ROLLS, specialised

TARGETS = {  # Each with its triple, processor and the sign of a whole vector.
    "AVX-512": ("x86_64-unknown-linux-gnu", "znver4", r"%[yz]mm\d"),
    "AVX2": ("x86_64-unknown-linux-gnu", "haswell", r"%ymm\d"),
    "ARM64": ("aarch64-unknown-linux-gnu", "neoverse-v1", r"\.(2d|4s|8h|16b)|z\d+\.[dshb]"),
}


def unoptimised_module(function: Callable[..., int]) -> str:
    """A function of LANES and integers, with all its helpers, as LLVM first gets it."""
    integers = [numba.int64] * (function.__code__.co_argcount - 1)
    return llvm_text(function, (numba.from_dtype(LANES), *integers))


def vectorised(module_text: str, triple: str, processor: str, sign: str) -> tuple[int, int]:
    """How many loops the compiler vectorises, and how many vector instructions result."""
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu=processor, opt=3)
    module = llvm.parse_assembly(module_text)
    module.triple, module.data_layout = triple, str(machine.target_data)
    optimise(module, machine)
    loops = len(re.findall(r"^vector\.body\S*:", str(module), re.MULTILINE))
    lines = machine.emit_assembly(module).splitlines()
    return loops, sum(bool(re.search(sign, line)) for line in lines)


def main() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    print("| Work | Target | Vectorised loops | Vector instructions |\n|---|---|---|---|")
    work = {f"A roll, {name} rules": specialised(*ROLLS[name])[0] for name in ROLLS}
    work |= {"Random": BOTS["random"], "Hard": BOTS["hard"]}
    for name, function in work.items():
        module = unoptimised_module(function)
        for target, description in TARGETS.items():
            loops, instructions = vectorised(module, *description)
            print(f"| {name} | {target} | {loops} | {instructions:,} |")


if __name__ == "__main__":
    main()
