import pytest

from graders.errors import InputError
from studies.annotation.invitations import holder


def secret(link):
    return link.partition("=")[2]


def test_a_link_signs_in_one_person_with_a_role_and_is_not_stored(study, store):
    link = study.invite("ana", role="owner", url="https://labels.example.org/")
    assert link.startswith("https://labels.example.org/?invitation=")
    assert holder(store, secret(link))[:2] == ("ana", "owner")
    assert holder(store, "") is holder(store, secret(link)[:-1]) is None
    assert secret(link).encode() not in study.path.read_bytes()


def test_a_new_link_replaces_the_old_and_revoking_shuts_it(study, store):
    old, new, other = study.invite("ana"), study.invite("Ana"), study.invite("ben")
    assert holder(store, secret(old)) is None
    assert holder(store, secret(new)).person == "ana"
    study.revoke("ana")
    assert holder(store, secret(new)) is None
    assert holder(store, secret(other)).role == "annotator"


def test_a_mistake_is_named(study):
    with pytest.raises(InputError, match="never invited"):
        study.revoke("ana")
    with pytest.raises(InputError, match='"annotator" or "owner"'):
        study.invite("ana", role="admin")
    with pytest.raises(InputError, match="address of the app"):
        study.invite("ana", url="labels.example.org")
