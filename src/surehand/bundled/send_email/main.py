"""Mail to one person in the contact list."""

from surehand import Context, Inject
from surehand.bundled._mail.contacts import address_of
from surehand.bundled._mail.message import compose
from surehand.bundled._mail.settings import MailSettings

from .mailer import Mailer


def run(
    recipient_email: str,
    subject: str,
    body: str,
    context: Context,
    settings: Inject[MailSettings],
    mailer: Inject[Mailer],
) -> dict[str, str]:
    settings.check()
    address = address_of(recipient_email, settings.contacts_file)
    message_id, message = compose(settings.sender, address, subject, body, context.local_now())
    mailer.send(settings, address, message)
    return {"recipient_email": address, "subject": subject, "message_id": message_id}
