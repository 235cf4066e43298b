"""Hadoop's file systems for the paths that are not local, on the driver and on executors."""

from __future__ import annotations

import os
import subprocess
import zlib
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from py4j.java_gateway import GatewayParameters, JavaGateway
from py4j.protocol import Py4JJavaError
from pyspark import SparkFiles

from tailrace.engines.spark.java import java_command
from tailrace.errors import EngineError, UsageError
from tailrace.frozen import frozen
from tailrace.settings import Settings
from tailrace.storage.files import Resolver
from tailrace.storage.remote import ArrowFileSystems

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem
    from pyspark.sql import SparkSession

_S3 = ("s3", "s3a")
# A local folder should not fill with checksum files, nor be held to stale ones.
WITHOUT_CHECKSUM_FILES = {
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
}

Keys = tuple[tuple[str, str], ...]


@frozen
class HadoopConfiguration:
    """All that another process needs to reach the same file systems."""

    serialized: bytes
    class_path: str
    s3_protocols: tuple[str, ...]  # those that Hadoop has a connector for; Spark from pip has none

    def lacks(self, protocol: str) -> bool:
        return protocol in _S3 and protocol not in self.s3_protocols


def hadoop_keys(settings: Settings) -> dict[str, str]:
    """Hadoop ignores keys that it does not know, so it gets all that are not Spark's or ours."""
    plain = {key: value for key, value in settings.items() if not key.startswith(("spark.", "tailrace."))}
    prefix = "spark.hadoop."
    return plain | {key.removeprefix(prefix): value for key, value in settings.items() if key.startswith(prefix)}


def resolver(configuration: HadoopConfiguration, settings: Settings, session: SparkSession | None = None) -> Resolver:
    """Hadoop's file systems, through the session's JVM, or on an executor through one of the worker's own."""

    def locate(uri: str) -> tuple[FileSystem, str]:
        protocol, _, rest = uri.partition("://")
        authority, _, path = rest.partition("/")
        if configuration.lacks(protocol):
            if not configuration.s3_protocols:
                return ArrowFileSystems(settings)(uri)
            protocol = configuration.s3_protocols[0]
        jvm = session.sparkContext._jvm if session else _worker_jvm(configuration.class_path)[0]
        return _file_system(jvm, configuration, f"{protocol}://{authority}"), "/" + path.rstrip("/")

    return locate


@lru_cache(maxsize=8)
def configuration_of(session: SparkSession, keys: Keys) -> HadoopConfiguration:
    """The session's own configuration of Hadoop, with a run's keys on top."""
    jvm: Any = session.sparkContext._jvm
    conf = session._jsparkSession.sessionState().newHadoopConf()
    for key, value in WITHOUT_CHECKSUM_FILES.items():
        conf.setIfUnset(key, value)
    for key, value in keys:
        conf.set(key, value)
    buffer = jvm.java.io.ByteArrayOutputStream()
    conf.write(jvm.java.io.DataOutputStream(buffer))
    connectors = tuple(name for name in _S3 if conf.getClassByNameOrNull(conf.get(f"fs.{name}.impl", "none")))
    # Java lists each jar of a folder, and a wildcard says the same in far fewer bytes.
    entries = jvm.System.getProperty("java.class.path").split(os.pathsep)
    folders = (os.path.join(os.path.dirname(entry), "*") if entry.endswith(".jar") else entry for entry in entries)
    return HadoopConfiguration(zlib.compress(buffer.toByteArray()), os.pathsep.join(dict.fromkeys(folders)), connectors)


@lru_cache(maxsize=32)
def _file_system(jvm: Any, configuration: HadoopConfiguration, root: str) -> FileSystem:
    from pyarrow.fs import PyFileSystem

    from tailrace.engines.spark.hadoop_files import HadoopHandler

    conf = jvm.org.apache.hadoop.conf.Configuration(False)
    conf.readFields(
        jvm.java.io.DataInputStream(jvm.java.io.ByteArrayInputStream(zlib.decompress(configuration.serialized)))
    )
    try:
        # Hadoop's own cache would hand back a file system that was made with another run's keys.
        system = jvm.org.apache.hadoop.fs.FileSystem.newInstance(jvm.java.net.URI(f"{root}/"), conf)
    except Exception as error:
        reason = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise UsageError(f"Hadoop cannot reach {root}: {reason}") from error
    return PyFileSystem(HadoopHandler(jvm, system, root))


@cache
def _worker_jvm(drivers_class_path: str) -> tuple[Any, subprocess.Popen[str]]:
    """A Python worker cannot call into its executor, so it starts a small JVM, which ends when the worker does."""
    installed = os.path.join(os.environ.get("SPARK_HOME", ""), "jars", "*")
    shipped = os.path.join(SparkFiles.getRootDirectory(), "*")
    paths = [
        os.environ.get("CLASSPATH"),
        os.environ.get("SPARK_DIST_CLASSPATH"),
        installed,
        drivers_class_path,
        shipped,
    ]
    command = [java_command() or "java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
    command += ["-cp", os.pathsep.join(filter(None, paths)), "py4j.GatewayServer", "--die-on-broken-pipe"]
    process = subprocess.Popen(
        [*command, "--enable-auth", "0"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    assert process.stdout
    port, token = process.stdout.readline().strip(), process.stdout.readline().strip()
    if not port.isdecimal():
        raise EngineError("an executor could not start Java to reach Hadoop's file systems; its log says why")
    return JavaGateway(gateway_parameters=GatewayParameters(port=int(port), auth_token=token)).jvm, process
