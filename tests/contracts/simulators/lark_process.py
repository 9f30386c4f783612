"""Feishu's own SDK, as a program that takes one JSON command a line and prints one answer.

It runs apart from the tests because its import is slow, and takes an event loop for good.
"""

import io
import json
import sys
import threading
from contextlib import suppress

import lark_oapi as lark
from lark_oapi.api.contact import v3 as contact
from lark_oapi.api.im import v1 as im
from lark_oapi.event.callback.model.p2_card_action_trigger import P2CardActionTriggerResponse
from lark_oapi.ws import client as sockets


def built(kind, **fields):
    builder = kind.builder()
    for name, value in fields.items():
        builder = getattr(builder, name)(value)
    return builder.build()


def parsed(response):
    """What the SDK made of a reply."""
    return {"code": response.code, "data": json.loads(lark.JSON.marshal(getattr(response, "data", None)) or "null")}


class Sdk:
    def __init__(self):
        self.thread = None

    def configure(self, domain, app_id, app_secret, encrypt_key, verification_token, answer):
        if not domain.startswith("http://127.0.0.1:"):
            raise ValueError("the SDK may reach only the simulator")
        self.disconnect()
        self.app = {"domain": domain, "app_id": app_id, "app_secret": app_secret}
        self.client = built(lark.Client, **self.app)
        self.answer = answer
        self.taps = []
        dispatcher = lark.EventDispatcherHandler.builder(encrypt_key, verification_token)
        self.dispatcher = dispatcher.register_p2_card_action_trigger(self._on_tap).build()

    def _on_tap(self, tap):
        event = tap.event
        self.taps.append(
            {
                "app": tap.header.app_id,
                "who": [event.operator.tenant_key, event.operator.open_id],
                "message": event.context.open_message_id,
                "action": [event.action.name, event.action.value, event.action.form_value],
            }
        )
        if self.answer is None:
            raise RuntimeError("this app fails")
        return P2CardActionTriggerResponse(self.answer)

    def seen(self):
        return self.taps

    def send(self, kind, **fields):
        body = built(im.CreateMessageRequestBody, **fields)
        request = built(im.CreateMessageRequest, receive_id_type=kind, request_body=body)
        return parsed(self.client.im.v1.message.create(request))

    def reply(self, message_id, **fields):
        body = built(im.ReplyMessageRequestBody, **fields)
        request = built(im.ReplyMessageRequest, message_id=message_id, request_body=body)
        return parsed(self.client.im.v1.message.reply(request))

    def patch(self, message_id, content):
        body = built(im.PatchMessageRequestBody, content=content)
        request = built(im.PatchMessageRequest, message_id=message_id, request_body=body)
        return parsed(self.client.im.v1.message.patch(request))

    def recall(self, message_id):
        return parsed(self.client.im.v1.message.delete(built(im.DeleteMessageRequest, message_id=message_id)))

    def upload_image(self, content):
        body = built(im.CreateImageRequestBody, image_type="message", image=io.BytesIO(bytes.fromhex(content)))
        return parsed(self.client.im.v1.image.create(built(im.CreateImageRequest, request_body=body)))

    def upload_file(self, name, content):
        body = built(im.CreateFileRequestBody, file_type="stream", file_name=name, file=io.BytesIO(content.encode()))
        return parsed(self.client.im.v1.file.create(built(im.CreateFileRequest, request_body=body)))

    def members(self, chat_id):
        return parsed(self.client.im.v1.chat_members.get(built(im.GetChatMembersRequest, chat_id=chat_id)))

    def user(self, open_id):
        request = built(contact.GetUserRequest, user_id=open_id, user_id_type="open_id")
        return parsed(self.client.contact.v3.user.get(request))

    def dispatch(self, headers, body):
        request = lark.RawRequest()
        request.uri = "/"
        request.headers = headers
        request.body = body.encode()
        response = self.dispatcher.do(request)
        return {"status": response.status_code, "text": response.content.decode()}

    def _socket(self):
        return lark.ws.Client(**self.app, event_handler=self.dispatcher, auto_reconnect=False)

    def connect_in_vain(self):
        self._socket().start()

    def connect(self):
        socket = self._socket()

        def hold():
            with suppress(RuntimeError):  # the SDK has no way to stop, other than to stop its loop
                socket.start()

        self.thread = threading.Thread(target=hold, daemon=True)
        self.thread.start()

    def disconnect(self):
        if self.thread and self.thread.is_alive():
            sockets.loop.call_soon_threadsafe(sockets.loop.stop)
            self.thread.join()


def main():
    lark.logger.disabled = True  # it writes to the standard output
    sdk = Sdk()
    for line in sys.stdin:
        name, arguments = json.loads(line)
        try:
            answer = {"result": getattr(sdk, name)(**arguments)}
        except Exception as error:  # noqa: BLE001
            answer = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
