from langchain_core.callbacks import BaseCallbackHandler as DistinctCallIds  # noqa: F401
