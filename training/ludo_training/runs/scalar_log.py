"""TensorBoard logs, written without a background thread so that a full disk is a plain error."""

import io
import time
from collections.abc import Mapping
from pathlib import Path

from ludo_env.errors import require
from ludo_env.files.storage import WriteError


class ScalarLog:
    def __init__(self, folder: Path, first_step: int) -> None:
        self._events = require("tensorboard.compat.proto.event_pb2", "train")
        self._records = require("tensorboard.summary.writer.record_writer", "train")
        self._path = folder / f"events.out.tfevents.{time.time():.6f}"
        self._append(file_version="brain.Event:2")
        # This makes TensorBoard drop what a killed run logged after its last checkpoint.
        restart = self._events.SessionLog(status=self._events.SessionLog.START)
        self._append(step=first_step + 1, session_log=restart)

    def write(self, step: int, figures: Mapping[str, float]) -> None:
        values = [{"tag": tag, "simple_value": float(value)} for tag, value in figures.items()]
        self._append(step=step, summary={"value": values})

    def _append(self, **fields: object) -> None:
        record = io.BytesIO()
        event = self._events.Event(wall_time=time.time(), **fields)
        self._records.RecordWriter(record).write(event.SerializeToString())
        try:
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                file.write(record.getvalue())
        except OSError as error:
            raise WriteError(f"cannot write {self._path}: {error.strerror or error}") from error
