from tests.support.model_server import no_real_model  # noqa: F401
