from fastapi import FastAPI, HTTPException
from openai import AsyncOpenAI

from faultgate_client import Client, Held

app = FastAPI()
openai = AsyncOpenAI()
client = Client("chat")


@app.post("/chat/{tenant}")
async def chat(tenant: str, prompt: str) -> str | None:
    try:
        async with client.guard("openai", scope=tenant):
            answer = await openai.chat.completions.create(model="gpt-5", messages=[{"role": "user", "content": prompt}])
    except Held as held:
        raise HTTPException(503, held.code) from held
    return answer.choices[0].message.content
