from tests.support.blank import blank_study_file, new_study, study  # noqa: F401
from tests.support.serving import server  # noqa: F401
