"""The models that answer a rubric: served ones through their SDKs, and an embedded one."""
