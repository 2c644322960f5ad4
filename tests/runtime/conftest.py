from tests.support.engines import project as project
from tests.support.engines import temporal as temporal
