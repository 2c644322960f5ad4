from tests.support.engines import project as project
