from tests.corpus import corpus
from tests.s3 import s3, s3_server
from tests.unity import unity

__all__ = ["corpus", "s3", "s3_server", "unity"]
