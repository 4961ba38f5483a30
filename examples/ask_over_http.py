"""Asks a person before it refunds an order. Set API and TOKEN as in the manual."""

import os

import httpx

desk = httpx.Client(base_url=os.environ["API"], timeout=70)
desk.headers["Authorization"] = f"Bearer {os.environ['TOKEN']}"


def api(method, path, **body):
    return desk.request(method, path, json=body or None).raise_for_status().json()


asked = api("POST", "/approvals", name="refund_order", args={"order": 1042, "amount": 80.0})
path = f"/approvals/{asked['id']}"
print("Decide at", asked["url"], flush=True)
while (answer := api("GET", f"{path}?wait=60"))["state"] == "waiting":
    pass
if answer["state"] != "decided" or answer["decision"]["type"] not in ("approve", "edit"):
    raise SystemExit(f"Not approved: {answer['decision']}")

args = api("POST", f"{path}/start")["args"]  # only once, and perhaps edited
print(receipt := f"Refunded {args['amount']} on order {args['order']}.")  # the real work goes here
api("POST", f"{path}/outcome", outcome="succeeded", result=receipt)
