"""Creates a webhook and publishes to it with the generated client, then prints the event's id."""

# The client exists only while the test runs.
# mypy: disable-error-code="import-not-found"

import sys

from redial_client import AuthenticatedClient
from redial_client.api.events import get_event, publish_event
from redial_client.api.webhooks import create_webhook
from redial_client.models import EventInput, NewWebhook

url, token, workspace, receiver = sys.argv[1:]
client = AuthenticatedClient(url, token, raise_on_unexpected_status=True)
caller = {"client": client, "redial_workspace": workspace}

webhook = create_webhook.sync(body=NewWebhook(url=receiver), **caller).data
event = EventInput(type_="invoice.paid", data={"total": 42})
published = publish_event.sync(body=event, **caller).data

[delivery] = get_event.sync(published.id, **caller).data.deliveries
assert delivery.webhook_id == webhook.id
print(published.id)
