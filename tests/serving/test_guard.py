import pytest
from starlette.responses import PlainTextResponse

from recurra.serving.guard import Guard


@pytest.mark.parametrize(
    ("token", "headers", "status"),
    [
        (None, {}, 200),
        (None, {"Host": "localhost:80", "Origin": "http://localhost:80"}, 200),
        (None, {"Host": "[::1]:80"}, 200),
        (None, {"Host": "localhost.example:80"}, 403),
        (None, {"Host": "localhost:80", "Origin": "http://localhost:81"}, 403),
        (None, {"Origin": "null"}, 403),
        ("secret", {}, 401),
        ("secret", {"Authorization": "Bearer secre"}, 401),
        ("secret", {"Authorization": "Basic ???"}, 401),
        ("secret", {"Authorization": "Bearer secret", "Host": "team.example"}, 200),
        ("secret", {"Authorization": "Basic bWU6c2VjcmV0"}, 200),  # me:secret
        ("secret", {"Authorization": "Bearer secret", "Origin": "http://other.example"}, 403),
    ],
)
def test_who_gets_in(listen, token, headers, status):
    server = listen(Guard(PlainTextResponse("in"), token))
    assert server.post("/", headers=headers).status_code == status
