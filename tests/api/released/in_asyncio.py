import asyncio

from teaqueue import AsyncQueue


async def fetch(url):
    await asyncio.sleep(0.01)
    return len(url)


async def main():
    queue = AsyncQueue("urls.txt")
    async with await queue.start(fetch, jobs=100):
        item = await queue.add("https://example.com/")
        await item.wait()
        assert await item.output == "20"


asyncio.run(main())
