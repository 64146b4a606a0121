import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldls.images.reference import InvalidReferenceError, Reference, parse, try_parse

DIGEST = "sha256:" + "ab" * 32
SEEDED = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "normalised"),
    [
        ("nginx", "docker.io/library/nginx:latest"),
        ("nginx:1.27-alpine", "docker.io/library/nginx:1.27-alpine"),
        ("team/app", "docker.io/team/app:latest"),
        ("docker.io/nginx", "docker.io/library/nginx:latest"),
        ("index.docker.io/nginx:1", "docker.io/library/nginx:1"),
        ("registry-1.docker.io/nginx", "registry-1.docker.io/nginx:latest"),
        ("localhost/app", "localhost/app:latest"),
        ("localhost:5000/a/b/c:V1_x", "localhost:5000/a/b/c:V1_x"),
        ("localhost:5000", "docker.io/library/localhost:5000"),
        ("example.com", "docker.io/library/example.com:latest"),
        ("Registry/app", "Registry/app:latest"),
        ("[fd12::1]:5000/app", "[fd12::1]:5000/app:latest"),
        ("a.example/a__b/c--d/e.f", "a.example/a__b/c--d/e.f:latest"),
        (f"nginx@{DIGEST}", f"docker.io/library/nginx@{DIGEST}"),
        (f"nginx:1@{DIGEST}", f"docker.io/library/nginx@{DIGEST}"),
        (f"import-2026-01-02@{DIGEST}", f"docker.io/library/import-2026-01-02@{DIGEST}"),
        ("app@sha512:" + "0" * 128, "docker.io/library/app@sha512:" + "0" * 128),
    ],
)
def test_names_are_normalised_as_containerd_records_them(text, normalised):
    assert str(parse(text)) == normalised


def test_a_tag_is_kept_beside_a_digest_but_not_invented():
    assert parse(f"a.example/app:1@{DIGEST}").tagged == "a.example/app:1"
    assert parse(f"a.example/app@{DIGEST}") == Reference("a.example", "app", "", DIGEST)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "repository") for text in ("", "Nginx", " nginx", "nginx\n", "a//b", "a/", "a___b", "é")),
        *((text, "repository") for text in ("a.example/../b", "a.example/b?c", "a.example/" + "b" * 256)),
        *((text, "tag") for text in ("a:", "a:-1", "a:1:2", "a:\u0661", "a:" + "1" * 129)),
        *((text, "digest") for text in ("a@", "a@sha256:abc", f"a@{DIGEST.upper()}", "u:p@a.example/b")),
        *((text, "registry") for text in ("-a.example/b", "a.example:http/b", "a..example/b")),
        *((text, "image ID") for text in (DIGEST, "ab" * 32)),
        ("https://a.example/b", "scheme"),
        pytest.param("a" * 10**7, "over 1024 characters", id="huge"),
    ],
)
def test_an_invalid_name_is_refused_with_its_cause(text, cause):
    assert try_parse(text) is None
    with pytest.raises(InvalidReferenceError, match=cause) as caught:
        parse(text)
    assert len(str(caught.value)) < 500
    assert "\n" not in str(caught.value)


PIECES = ["a", "b0", "B", "localhost", "docker.io", "index.", *"./:@-_[] \n", "5000", DIGEST]


@settings(SEEDED, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.text())
def test_any_text_is_refused_or_normalises_to_a_fixed_point(text):
    if reference := try_parse(text):
        assert str(parse(str(reference))) == str(reference)
        assert reference.tag or reference.digest
    else:
        with pytest.raises(InvalidReferenceError):
            parse(text)


WORD = st.text("abz019", min_size=1, max_size=5)
COMPONENT = WORD | st.tuples(WORD, st.sampled_from([".", "_", "__", "-", "---"]), WORD).map("".join)


@SEEDED
@given(
    st.sampled_from(["a.example", "a-b.example:443", "localhost", "10.0.0.1:5000", "[::1]:5000"]),
    st.lists(COMPONENT, min_size=1, max_size=4).map("/".join),
    st.tuples(WORD, st.text("aZ0_.-", max_size=20)).map("".join),
    st.sampled_from(["", DIGEST]),
)
def test_a_full_name_splits_into_the_parts_that_made_it(registry, repository, tag, digest):
    text = f"{registry}/{repository}:{tag}" + (f"@{digest}" if digest else "")
    assert parse(text) == (registry, repository, tag, digest)
