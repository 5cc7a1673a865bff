from doors.contract import Contract


class TestPython(Contract):
    async def call(self, skills, name, arguments, context, request):
        result = await skills.call(name, arguments, context=context, key=request)
        self.files = [media.data for media in result.media]
        return result.text
