from doors.contract import Contract


class TestPython(Contract):
    async def call(self, skills, name, arguments, context, request):
        return (await skills.call(name, arguments, context=context, key=request)).text
