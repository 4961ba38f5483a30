"""Access rules for an Agent Server. A request with a key sees only what that key made."""

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def identify(authorization: str | None):
    return {"identity": authorization or "everyone"}


@auth.on
async def only_own(ctx, value):
    if ctx.user.identity == "everyone":
        return None
    if ctx.user.identity == "no-assistants" and ctx.resource == "assistants":
        return False
    owner = {"owner": ctx.user.identity}
    value.setdefault("metadata", {}).update(owner)
    return owner
