#!/usr/bin/env python3
"""Runs the scheduling cycle, and each started job's command on this machine.

The database says what should run, and a spool folder says what does. Each round compares the two,
so the launcher can be killed at any moment: commands go on, and the next launcher reports them.
"""

import argparse
import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import psycopg
from psycopg.rows import class_row

RUNNING_JOBS = """
    WITH running AS MATERIALIZED (
        SELECT * FROM nodegroup.job_status
        WHERE state IN ('running', 'overdue', 'broken')
          AND dag = ANY (ARRAY(SELECT DISTINCT dag FROM nodegroup.jobs WHERE state = 'running')))
    SELECT j.id, s.dag, s.job, s.owner, s.hosts, s.reservation, s.attempt,
           coalesce(s.labels, '{}') AS labels, s.state = 'running' AS may_run,
           (SELECT string_agg(DISTINCT gpu, ',')
            FROM nodegroup.allocations a, jsonb_object_keys(a.devices -> 'gpus') AS gpu
            WHERE a.reservation = s.reservation AND a.during @> now()
            GROUP BY a.node ORDER BY a.node LIMIT 1) AS gpus,
           EXISTS (SELECT FROM nodegroup.allocations a WHERE a.reservation = s.reservation
                   AND nodegroup.amount(a.share, 'gpus') > 0) AS has_gpus
    FROM running s JOIN nodegroup.jobs j ON (j.dag, j.name) = (s.dag, s.job)
    WHERE NOT EXISTS (SELECT FROM nodegroup.jobs m WHERE (m.dag, m.subdag) = (j.dag, j.name))
"""

# A job that needs no nodes has no reservation, so the attempt tells its runs apart.
FINISH = """
    SELECT nodegroup.finish_job(dag, name, %s, %s, %s)
    FROM nodegroup.jobs WHERE id = %s AND attempt = %s AND state = 'running'
"""

# The run's folder is $0. The command comes as arguments, so no shell ever parses it.
SUPERVISOR = 'echo $$ > "$0/pid"; (exec "$@"); echo $? > "$0/next"; mv "$0/next" "$0/status"'

# This stands for the exit status of a command that was killed, or could not start.
NO_STATUS = -1


@dataclass
class Job:
    id: int
    dag: str
    job: str
    owner: str | None
    hosts: str | None
    reservation: int | None
    attempt: int
    labels: dict[str, Any]
    may_run: bool
    gpus: str | None
    has_gpus: bool


def unquote(part: re.Match[str]) -> str:
    return part[1].replace("''", "'")


def split_arguments(text: str) -> list[str]:
    """Splits as HTCondor does: within double quotes, single quotes keep words together."""
    if not (text.startswith('"') and text.endswith('"')):
        return text.replace('\\"', '"').split()
    quoted = r"'((?:[^']|'')*)'"
    words = re.finditer(rf"(?:{quoted}|[^\s'])+", text[1:-1].replace('""', '"'))
    return [re.sub(quoted, unquote, word[0]) for word in words]


def try_lock(folder: Path) -> BinaryIO | None:
    """The lock lasts until the file is closed here and in each process that inherits it."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = (folder / "lock").open("ab")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


def launch(job: Job, run: Path, lock: BinaryIO) -> None:
    arguments = str(job.labels.get("arguments", "")).replace("$(RETRY)", str(job.attempt - 1))
    command = [str(job.labels.get("executable", "true")), *split_arguments(arguments)]
    about = {"DAG": job.dag, "JOB": job.job, "OWNER": job.owner or "", "HOSTS": job.hosts or ""}
    # Without the variable, a command may use every GPU of the machine.
    if job.gpus or not job.has_gpus:
        about["CUDA_VISIBLE_DEVICES"] = job.gpus or ""
    subprocess.Popen(
        ["/bin/sh", "-c", SUPERVISOR, run, *command],
        cwd=str(job.labels.get("directory", ".")),
        env={"PATH": ".:" + os.defpath, **about},
        stdin=subprocess.DEVNULL,
        pass_fds=[lock.fileno()],
        start_new_session=True,
    )


def kill(run: Path) -> None:
    """A supervisor that has not written its number yet is killed in the next round."""
    with suppress(FileNotFoundError, ValueError, ProcessLookupError):
        os.killpg(int((run / "pid").read_text()), signal.SIGKILL)


def follow(job: Job, run: Path) -> int | None:
    """Starts or stops the job's command as needed. Once it has ended, returns its exit status."""
    lock = try_lock(run)
    if not lock:
        if not job.may_run or (run / "status").exists():
            kill(run)
        return None
    with lock:
        if (run / "status").exists():
            return int((run / "status").read_text())
        if (run / "pid").exists() or not job.may_run:
            return NO_STATUS
        try:
            launch(job, run, lock)
        except OSError as error:
            print(f"Job {job.job} of DAG {job.dag} cannot start: {error}", file=sys.stderr)
            return NO_STATUS
    return None


def discard(run: Path) -> None:
    """Ends a run that the database no longer has, such as that of a cancelled job."""
    lock = try_lock(run)
    if lock:
        with lock:
            shutil.rmtree(run)
    else:
        kill(run)


def run_round(database: psycopg.Connection[Any], runs: Path) -> None:
    database.execute("SELECT count(*) FROM nodegroup.schedule()")
    with database.cursor(row_factory=class_row(Job)) as cursor:
        jobs = {runs / f"{job.id}.{job.attempt}": job for job in cursor.execute(RUNNING_JOBS)}
    for run in set(runs.iterdir()) - set(jobs):
        discard(run)
    for run, job in jobs.items():
        status = follow(job, run)
        if status is not None:
            database.execute(FINISH, (status == 0, job.reservation, status, job.id, job.attempt))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spool", type=Path, help="a folder that only this launcher uses")
    parser.add_argument("--interval", type=float, default=1, help="seconds between rounds")
    options = parser.parse_args()

    lock = try_lock(options.spool)
    if not lock:
        sys.exit(f"Another launcher uses {options.spool}.")
    runs = options.spool.resolve() / "runs"
    runs.mkdir(exist_ok=True)
    with lock, psycopg.connect(autocommit=True) as database:
        while True:
            with suppress(psycopg.errors.DeadlockDetected, psycopg.errors.SerializationFailure):
                run_round(database, runs)
            time.sleep(options.interval)


if __name__ == "__main__":
    try:
        main()
    except psycopg.Error as error:
        sys.exit(str(error))
