"""Remake the list of Neo4j's jars and their SHA-256 hashes. Needs Maven.

python scripts/list_jars.py 5.26.30 > cbir/database/jars.txt
"""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

BROWSER = "5.24.0"
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>local</groupId><artifactId>jars</artifactId><version>1</version>
<dependencies>
<dependency><groupId>org.neo4j</groupId><artifactId>neo4j</artifactId><version>{server}</version></dependency>
<dependency><groupId>org.neo4j.client</groupId><artifactId>neo4j-browser</artifactId><version>{browser}</version>
<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>
</dependencies></project>"""


def main(version: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "pom.xml").write_text(POM.format(server=version, browser=BROWSER))
        options = ["-DincludeScope=runtime", "-Dmdep.useRepositoryLayout=true", "-DoutputDirectory=jars"]
        subprocess.run(
            ["mvn", "-q", "dependency:copy-dependencies", *options], cwd=scratch, check=True, stdout=sys.stderr
        )
        root = Path(scratch, "jars")
        for jar in sorted(root.rglob("*.jar")):
            print(jar.relative_to(root).as_posix(), hashlib.sha256(jar.read_bytes()).hexdigest())


if __name__ == "__main__":
    main(sys.argv[1])
