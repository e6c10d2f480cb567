"""`--distributed`: one command in each of several processes, of which the first writes and speaks."""

import os
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from cwpinn.cli.signals import handled_by
from cwpinn.cli.terminal import say
from cwpinn.errors import InputError, JobError

HEARTBEAT = 30  # seconds of silence from which a process counts as dead
LAUNCHERS = {"SLURM_STEP_NODELIST": "slurm", "OMPI_MCA_orte_hnp_uri": "ompi"}  # what JAX reads of each

Distributed = Annotated[
    str | None,
    typer.Option(
        metavar="JOB",
        help="Be one process of several: `auto` under Slurm or Open MPI, or else I/N@HOST:PORT for process I of N, "
        "counted from 0, where process 0 listens at HOST:PORT.",
    ),
]


def _membership(text: str) -> dict:
    if text.lower() == "auto":
        for variable, launcher in reversed(LAUNCHERS.items()):  # mpirun may stand inside a Slurm job
            if variable in os.environ:
                return {"cluster_detection_method": launcher}
        raise InputError(
            "--distributed auto: start the command with srun or Open MPI 4's mpirun, or give I/N@HOST:PORT."
        )
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})@(\S+:(\d{1,5}))", text, re.ASCII)
    if not found or int(found[1]) >= int(found[2]) or not 0 < int(found[4]) < 2**16:
        raise InputError(f"--distributed {text}: write `auto`, or I/N@HOST:PORT with I below N, as in 0/2@node1:7000.")
    return {
        "process_id": int(found[1]),
        "num_processes": int(found[2]),
        "coordinator_address": found[3],
        "coordinator_bind_address": found[3],  # JAX would listen on every interface
        "cluster_detection_method": "deactivate",
    }


@contextmanager
def _without_output() -> Iterator[None]:
    """Gloo announces its connections on standard output, which is kept for the result."""
    kept = os.dup(1)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


@contextmanager
def in_job(text: str | None) -> Iterator[bool]:
    """Whether this is the first process, or the only one. Enter it before JAX has computed anything."""
    if text is None:
        yield True
        return
    import jax

    membership = _membership(text)
    jax.config.update("jax_enable_preemption_service", False)  # it would take SIGTERM, on which we save the run
    with handled_by(signal.SIG_DFL):  # the wait for the others is not in Python, and there is nothing to save yet
        jax.distributed.initialize(**membership, heartbeat_timeout_seconds=HEARTBEAT)
    try:
        with _without_output():
            yield jax.process_index() == 0
    except Exception as error:
        # On a normal exit JAX waits minutes for the other processes, which are dead, or are waiting for this one.
        expected = isinstance(error, InputError | JobError | OSError)
        say(f"Error: {error}" if expected else traceback.format_exc(), "red")
        sys.stderr.flush()
        os._exit(2 if isinstance(error, InputError | OSError) else 1)
    jax.distributed.shutdown()  # now, so that none waits while the first draws its pictures
