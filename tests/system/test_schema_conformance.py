import subprocess
import sys

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
    "ignored_auth",
)
# Made-up ids would only ever meet a 404, so the routes that take one are given real ones.
CONFIG = """
[checks.negative_data_rejection]
expected-statuses = [400, 404, 405, 413, 415, 422]

[[operations]]
include-operation-id = "delete_memory"
parameters = {{ "path.id" = "{2}" }}

[[operations]]
include-operation-id = "erase_namespace"
parameters = {{ "path.name" = "local" }}

[[operations]]
include-path-regex = "/memories/.id"
exclude-method = "DELETE"
parameters = {{ "path.id" = "{0}", "path.name" = "global" }}
"""


def test_generated_requests_get_no_500_and_no_answer_outside_the_schema(start_server, tmp_path):
    # A server of its own, as this erases namespaces and pauses tasks.
    server = start_server()
    with server.client() as admin:
        batch = {"memories": [{"content": text} for text in ("Kept", "Connected", "Deleted")]}
        ids = [
            memory["id"] for memory in admin.post("memories/batch", json=batch).json()["memories"]
        ]
        admin.post("connections", json={"source_id": ids[0], "target_id": ids[1]})
        admin.post("memories/feedback", json={"target_id": ids[0], "signal": "useful"})
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(*ids))
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/api/v1/openapi.json"),
        f"--header=Authorization: Bearer {server.key}",
        f"--checks={','.join(CHECKS)}",
        "--phases=examples,fuzzing",
        "--max-examples=4",
        "--seed=1",
        "--generation-database=none",
        "--generation-with-security-parameters=false",
        "--suppress-health-check=all",
        "--no-shrink",
        "--no-color",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)

    errors = [line for line in server.log.splitlines() if '"level":"error"' in line]
    assert (done.returncode, errors) == (0, []), "\n".join([done.stdout, done.stderr, *errors])
    for route in ("import", "memories/{id}", "memories/{id}/history"):
        assert f'"route":"/api/v1/{route}","status":200' in server.log
