"""`/openapi.json`."""

from collections.abc import Sequence
from functools import partial

from starlette.responses import Response

from surehand.runtime.threads import in_thread
from surehand.serve.http.document import DocumentBuilder
from surehand.serve.http.replies import reply
from surehand.serve.http.resource import Resource
from surehand.serve.http.visit import Visit


def resource_for(resources: Sequence[Resource], *, tokens: bool) -> Resource:
    """The document of these resources. It is made for each request, since each caller has skills of their own."""
    resource = Resource("server")

    def write(visit: Visit) -> Response:
        document = DocumentBuilder(visit.prefix, tokens=tokens)
        for each in resources:
            for endpoint in each.endpoints:
                if endpoint.listed:
                    document.add_endpoint(endpoint, each.name)
            if each.describe:
                each.describe(document, visit)
        return reply(document.data)

    @resource.route("GET", "/openapi.json")
    async def openapi(visit: Visit) -> Response:
        return await in_thread(partial(write, visit))

    return resource
