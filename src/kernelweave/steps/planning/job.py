"""One call of a step."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kernelweave.steps.arguments import encode
from kernelweave.steps.planning.versions import code_digest, digest

_SUFFIXES = {"fetch": "", "generate": "", "fetch_model": "", "build_kernels": ".npy"}


def output_file(step: str, name: str) -> str:
    """Relative to the work folder."""
    return f"{step}/{name}{_SUFFIXES.get(step, '.pkl')}"


def usage_file(name: str) -> str:
    return f"logs/{name}.json"


@dataclass(frozen=True, eq=False)
class Job:
    """Arguments may hold other jobs, which stand for their outputs.

    The name follows from the arguments, so experiments that ask for the same work share it, and a
    changed setting never overwrites what another setting made.
    """

    step: str
    label: str
    arguments: dict[str, Any]
    data_digest: Callable[[], str] = str  # of files that are not outputs of jobs
    threads: int = 1
    is_final: bool = False  # writes the folder of results_dir that its label names

    @cached_property
    def encoded(self) -> str:
        return json.dumps(encode(self.arguments), sort_keys=True)

    @cached_property
    def name(self) -> str:
        return self.label if self.is_final else f"{self.label}-{digest(self.encoded)}"

    def __fspath__(self) -> str:
        return f"../{self.name}" if self.is_final else output_file(self.step, self.name)

    @cached_property
    def inputs(self) -> list["Job"]:
        return list({job.name: job for job in _jobs_in(self.arguments)}.values())

    @cached_property
    def version(self) -> str:
        classes = re.findall(r'"class": "(kernelweave[\w.]+):', self.encoded)
        modules = frozenset([f"kernelweave.steps.{self.step}", *classes])
        return digest(code_digest(modules), self.data_digest())

    @property
    def order(self) -> str:
        """What the runner reads. Snakemake reruns the job when it changes."""
        header = {"step": self.step, "version": self.version, "output": self.__fspath__()}
        return json.dumps(header | {"arguments": json.loads(self.encoded)})

    def with_upstream(self) -> dict[str, "Job"]:
        jobs, waiting = {}, [self]
        while waiting:
            job = waiting.pop()
            if job.name not in jobs:
                jobs[job.name] = job
                waiting += job.inputs
        return jobs


def _jobs_in(value: Any) -> Iterator[Job]:
    if isinstance(value, Job):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _jobs_in(item)
