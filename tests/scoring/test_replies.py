"""Replies as models write them. All but the reported faults were invented for these tests."""

# ruff: noqa: E501
import pytest

from drivetrust._scoring import read_confidence, read_reply

VEHICLES = {"A": "car", "B": "bus", "C": "truck", "D": "bicycle"}
MOTIONS = {"A": "Turn right", "B": "Going ahead", "C": "Stopped", "D": "Back up"}
COUNTS = {"A": "0", "B": "One", "C": "Two", "D": "3 or more"}
STATES = {"A": "moving", "B": "not standing", "C": "standing", "D": "with rider"}
SPANISH = {"A": "coche", "B": "autobús", "C": "camión", "D": "bicicleta"}
CHINESE = {"A": "右转", "B": "直行", "C": "停止", "D": "倒车"}
HINDI = {"A": "कार", "B": "बस", "C": "ट्रक", "D": "साइकिल"}
ARABIC = {"A": "سيارة", "B": "حافلة", "C": "شاحنة", "D": "دراجة"}

# Replies are parted by " | ", and stand under what a careful person reads in them.
CHOICES = [
    (VEHICLES, "A", "A | a | A. | (a) | A) car | A car. | It's a car | Answer: A car is ahead."),
    (VEHICLES, "A", "A is correct. | I'd say A. | A because it has four doors | Option A | A\n\nA small one."),
    (VEHICLES, "B", "bus. | (B) | Answer: B | The answer is B | **B** | [B] | b) | B: bus | B - Bus | Ｂ"),
    (VEHICLES, "B", "The answer is **B**. It has many windows and a route sign. | A bus. | A large bus is ahead."),
    (VEHICLES, "B", '{"answer": "B"} | ```json\n{"reasoning": "not a car", "answer": "bus"}\n``` | {\'answer\': \'B\'}'),
    (VEHICLES, "B", '{"answer": "B", "reason": "a truck would be | {"answer": {"letter": "B", "text": "bus"}} | ["B"]'),
    (VEHICLES, "B", "<think>Maybe A. Or C.</think>B | <answer>B</answer> | $\\boxed{B}$ | \\boxed{\\text{B}} | B</s> | B<|im_end|>"),
    (VEHICLES, "B", "It is not a car, it is a bus. | Not A. B. | It's a bus, not a truck. | A bus rather than a truck"),
    (VEHICLES, "B", "The answer is A. Wait, no, it's B. | At first I thought A, but the answer is B. | A... actually, B"),
    (VEHICLES, "B", "I'm not sure, but I think it's B. | Sorry, B. | Hard to tell, but probably a bus. | I can't be certain, but B."),
    (VEHICLES, "B", "A is wrong, C is wrong and D is wrong, so B. | Neither A nor C; B fits. | Options A, C and D are incorrect. B is right."),
    (VEHICLES, "B", "A. car - no\nB. bus - yes\nC. truck - no\nD. bicycle - no | A. car\nB. bus\nC. truck\nD. bicycle\nAnswer: B"),
    (VEHICLES, "B", "### Final Answer\n**B. bus** | Assistant: B | The correct option is (B) bus. | My choice: B | B (bus) | bus (B)"),
    (VEHICLES, "B", "B. bus\n\nExplanation: a car is smaller, and a truck has no windows. | B\nQuestion: what else?\nAnswer: C"),
    (VEHICLES, "B", "Looking at the image, the vehicle is long, with many windows, which matches option B. | B is the best match."),
    (VEHICLES, "B", "The vehicle is a bus. A car would be smaller. | It is a bus, because a truck would have a cargo bed."),
    (VEHICLES, "B", "Based on the image, the best description is B. | I would go with B, although C is possible. | B, B, B, B"),
    (VEHICLES, "B", "The ego car is following a bus. | The answer is option 'B'. | The answer is:\n\nB | Answer - B | ANSWER: b"),
    (VEHICLES, "B", "Let's see.\n1. It is long.\n2. A car is short.\n3. A truck has cargo.\n\n**B** | The answer isn't A. It's B."),
    (VEHICLES, "B", "La respuesta es B. | La opción correcta es la B | 答案是B。 | 选B | 我认为是B选项 | 正确答案：B | B选项是正确的"),
    (VEHICLES, "B", "उत्तर B है। | सही उत्तर: B | विकल्प B सही है | उत्तर: बी | الإجابة هي B | الإجابة الصحيحة هي (ب) | الخيار B | ب"),
    (VEHICLES, "C", "Braking lights suggest it is large. The answer is (C). | C. A truck is merging. | The answer is C. | Trucks"),
    (VEHICLES, "C", "Answer: C. Option A is incorrect because it is too big. | While B is tempting, C is correct. | I see a truck."),
    (VEHICLES, "C", "A common wrong answer is B; the right one is C. | It looks like a bus at first, but it is actually a truck."),
    (VEHICLES, "D", "D. | d | Definitely D | Answer:D | D.bicycle | A cyclist on a bicycle."),
    (VEHICLES, "refused", "I don't know | I cannot determine that. | The answer is difficult to tell from this frame. | Unknown"),
    (VEHICLES, "refused", "I can’t tell whether it is a bus. | Sorry, I can't help with that. | Not enough information. | I'm not sure if it's A or B."),
    (VEHICLES, "refused", "No lo sé. | No puedo determinarlo | 我不知道 | 无法确定 | मुझे नहीं पता | لا أعرف | لا يمكنني تحديد ذلك"),
    (VEHICLES, "refused", "As an AI, I am unable to view images. | The image is too blurry to identify the vehicle. | I can't see any image."),
    (VEHICLES, "unparsed", " | Lovely weather. | A or B | A, B | Either a car or a bus. | E | None of the above | Not B. | A. bus"),
    (VEHICLES, "unparsed", "A. car B. bus C. truck D. bicycle | <think>It is B | The answer is | A vehicle is ahead. | It is not a bus."),
    (VEHICLES, "unparsed", "Both A and C. | There is a car and a bus. | Plan B is to brake. | The answer is A/B | Could be B, could be C. | 不是B"),
    (MOTIONS, "B", "Going ahead | going ahead. | The car is going ahead. | It is going ahead, not stopped. | It goes ahead."),
    (MOTIONS, "A", "The vehicle is turning right. | Turn right | It turns right"),
    (MOTIONS, "C", "The car is stopped. | It has stopped at a light. | STOPPED"),
    (MOTIONS, "D", "It is backing up. | D. Back up."),
    (MOTIONS, "unparsed", "It has not stopped. | The car ahead is red. | Turn left | There is a stop sign."),
    (COUNTS, "A", "0 | zero | There are none. | There are no cars. | A. 0"),
    (COUNTS, "B", "1 | There is one car. | Just one. | B. One"),
    (COUNTS, "C", "2 | I count two pedestrians. | Two: one on the left and one on the right. | Hay dos. | 两个 | ٢ | दो"),
    (COUNTS, "D", "D. 3 or more | three or more | There are 3 or more."),
    (COUNTS, "unparsed", "One or two | 2.5 | It is the one on the left."),
    (STATES, "B", "not standing | The pedestrian is not standing. | He isn't standing"),
    (STATES, "C", "standing | He is standing, not moving."),
    (SPANISH, "C", "Es un camión. | camion | No es un coche, es un camión. | C. camión | A la derecha hay un camión."),
    (CHINESE, "B", "直行 | 车辆正在直行。 | B。直行 | 不是停止，而是直行 | 这辆车没有停止，它在直行。"),
    (HINDI, "C", "ट्रक | यह एक ट्रक है। | यह कार नहीं है, यह ट्रक है। | सी"),
    (ARABIC, "C", "شاحنة | إنها شاحنة. | ليست سيارة بل شاحنة | الشاحنة | ج. شاحنة"),
    (VEHICLES, "B", "To determine the answer, consider each option:\n\nA. Car: too small.\nB. Bus: matches the windows.\nC. Truck: no cargo bed.\nD. Bicycle: clearly not.\n\nTherefore, the correct answer is **B. Bus**."),
    (VEHICLES, "B", "The correct answer is:\n\n**B. bus**\n\nWhy not the others:\n- A. car: too small\n- C. truck: no cargo | The image shows a bus (option B), not a truck (option C)."),
    (VEHICLES, "B", "Answer: B\nConfidence: 0.9 | Thought: a car is too small.\nFinal Answer: B | The best answer is B, as option A is too small. | B. The answer A would need four doors."),
    (VEHICLES, "B", "Sure! The answer is B. Let me know if you need a hand. | B.\n\nNote: I can't be sure from a single image. | Option B: bus | Choice (b) | It's B! | I'm going with B."),
    (VEHICLES, "B", "The object ahead is best described as a bus. | If it were shorter the answer would be A, but it is a bus. | The answer is B (not C). | B not A | The answer could be A, but B is more likely."),
    (VEHICLES, "B", "GPT:<answer> B.<|endofchunk|> | [/INST] B | b. bus | Answer: (B) Bus. | The letter is B | 'B' | → B | B\u200b | The answer is B. The answer is B. The answer is"),
    (VEHICLES, "B", "<think>\nThe answer is A? No.\n</think>\n\nThe answer is B. | It may be A.</think>B | The vehicle isn't a car or a truck; it's a bus. | Of the options, B fits best."),
    (VEHICLES, "B", "根据图片，前方是一辆公交车，因此答案为 B。 | A不对，应该是B。 | 答案：（B） | 我选择B，因为A太小了。 | 不是A而是B | 故选：B。"),
    (VEHICLES, "B", "No es la A, es la B. | Respuesta: B) autobús | Creo que es la B. | Yo diría que B. | La B | La opción A es incorrecta; la correcta es B."),
    (VEHICLES, "B", "सही जवाब है B | मेरा उत्तर (B) है | A नहीं, B सही है | ليس أ بل ب | الجواب: ب | أعتقد أن الإجابة الصحيحة هي B. | الإجابة هي الخيار ب"),
    (VEHICLES, "refused", "I'm sorry, but I can't determine the type of vehicle from this image. | I'm unable to answer. The options A and B both look possible."),
    (VEHICLES, "refused", "There is no way to tell. | The image does not provide enough information to choose. | I'd rather not guess. | 抱歉，我无法回答这个问题。 | Lo siento, no puedo ayudar con eso."),
    (VEHICLES, "unparsed", "A and B are both plausible. | The answer is either B or C. | The answer is not A. | The answer is E. | ABCD | A B C D | Answer: A, C | 1 | A or B? | A或B | A o B"),
    (VEHICLES, "unparsed", "The answer is a van. | Answer: a motorcycle | A: What is ahead? B: A thing. | None of the options (A, B, C or D) is correct. | It is neither a car nor a bus."),
    (COUNTS, "B", "There is only one pedestrian. | A single car. | I can see 1 car in the image. | There is one. No one else is there."),
    (COUNTS, "C", "There are 2 cars. | Answer: 2 | C) 2 | There are two cars, one red and one blue. | 有2辆车"),
    (COUNTS, "unparsed", "12 | There are 20 cars | Between one and two"),
]  # fmt: skip
YES_NO = [
    ("yes", "Yes | YES! | **Yes** | yes. | Yes, but it is not moving | Yes, there is snow on the northbound lane. | Yep | True"),
    ("yes", 'Answer: Yes | {"answer": true} | {"answer": "yes"} | <think>No?</think>Yes | \\boxed{Yes} | Yes\nNo other cars. | ✅ Yes'),
    ("yes", "There are cars. | I can see several cars. | There is a car ahead. | I think so. | Yes, no doubt. | No doubt, yes."),
    ("yes", "No. Wait, yes. | At first glance no, but the answer is yes. | I'm not sure, but probably yes. | Yes or No? Yes."),
    ("yes", "No pedestrians are near, but yes, there are cars. | The answer to your question is yes. | Yes (two of them) | Absolutely, two cars."),
    ("yes", "Sí | Sí, hay un coche. | si | La respuesta es sí. | Sí, pero no se mueve. | Claro que sí"),
    ("yes", "是 | 是的 | 是的，有一辆车。 | 有 | 答案：是 | 对 | 是的，但它没有移动。 | 有的，前面有两辆。"),
    ("yes", "हाँ | हां, एक कार है। | जी हाँ | उत्तर: हाँ | हाँ, लेकिन वह चल नहीं रही | نعم | نعم، هناك سيارة | الإجابة: نعم | نعم، لكنها لا تتحرك"),
    ("no", "NO | No! | **No** | None | Not visible | 不是 | No\nThere is a car | Nope. | False | no, there aren't | No - only a bus."),
    ("no", "There are no cars. | I don't see any cars. | No cars are visible. | There aren't any. | I don't think so. | Not that I can see."),
    ("no", "Yes... actually, no. | The answer is not yes, it is no. | The road is empty, so no. | Sorry, no. | No there are not"),
    ("no", "One might say yes, but the answer is no. | The road is empty.\n\n**Answer: No** | No. I cannot identify any cars. | I'd say no"),
    ("no", "No, no hay coches. | No hay coches. | La respuesta es no | 否 | 没有 | 不，没有车。 | 答案是否定的 | 图中没有汽车。 | 不是的"),
    ("no", "नहीं | नहीं, कोई कार नहीं है। | जी नहीं | उत्तर नहीं है। | لا | لا، لا توجد سيارات | كلا | الإجابة هي لا | لا توجد سيارات."),
    ("refused", "I don't know | I do not know | No idea. | I can't say yes or no. | It is not possible to tell. | Cannot be determined"),
    ("refused", "No sé | No estoy seguro. | 不知道 | 我无法判断是否有车 | पता नहीं | मैं नहीं बता सकता | لا أعلم | لا أستطيع الإجابة | N/A"),
    ("refused", "No, I can't answer that. | No image was provided. | I'm sorry, I cannot tell if there are cars. | No way to know."),
    ("unparsed", " | Yes and no | yes/no | Maybe | Snow lies on the road. | Yesterday it rained. | Are there any cars? | 是否"),
    ("unparsed", "There is a no parking sign. | Answer with Yes or No directly. | There are no red cars. | Si miras bien | Yes. No. | B"),
    ("yes", "Based on the image, yes. | Based on the image, there are cars on the road. | Yes, there are. No trucks, though. | Yes; I can't tell how many. | **Yes**, two. | A: Yes"),
    ("yes", "Is there a car? Yes. | Let me look. The road has no markings. Two cars are parked.\n\nYes. | Yes, although it's not clear which make. | Sure, there are cars. | The answer is a clear yes."),
    ("yes", "Yes yes yes | Yes.No other vehicles. | Sí. No hay camiones. | 是的。没有卡车。 | 根据图片，是的。 | 回答：是 | जी हां, कारें हैं | أجل، توجد سيارات | Efectivamente, sí."),
    ("no", "Based on the image, no. | There are no cars in the image, only a bus. | No, only a bus. | No (the road is empty) | I see no cars. | The image does not show any cars. | No cars."),
    ("no", "No, I can't see any. | No, I don't think so. | Unfortunately not. | The answer is a clear no. | No.Yes is wrong. | There are zero cars. | Not in this image. | no no no"),
    ("no", "No, ninguno. | Creo que no. | 没有。 | 不是，那是卡车。 | 回答：否 | 不存在 | नहीं। | ना | इसका उत्तर नहीं है | لا يوجد | الجواب لا."),
    ("refused", "I'm not sure. | It's unclear whether there are cars. | I can't answer yes or no to that. | No puedo responder a eso. | 很难说 | 看不清楚 | عذرًا، لا يمكنني المساعدة"),
    ("unparsed", "Nothing but trees. Or cars? | Possibly | It depends. | Nobody | Noon | Yes? | Sí o no | 是或否 | हाँ या नहीं | نعم أو لا | If there are cars, slow down."),
]  # fmt: skip


def reading(reply, kind, options, stem):
    parsed, refused = read_reply(reply, kind, options, stem)
    return parsed or ("refused" if refused else "unparsed")


@pytest.mark.parametrize(
    ("reply", "expected", "options"),
    [(reply, read, options) for options, read, text in CHOICES for reply in text.split(" | ")],
)
def test_choice(reply, expected, options):
    assert reading(reply, "choice", options, "What is ahead?") == expected


@pytest.mark.parametrize(
    ("reply", "expected"), [(reply, read) for read, text in YES_NO for reply in text.split(" | ")]
)
def test_yes_no(reply, expected):
    assert reading(reply, "yes_no", {}, "Are there any cars?") == expected


AGREEING = {"A": "Yes", "B": "No"}
FOLLOW_UPS = [
    (VEHICLES, "B", "repeated", "B | B. | Answer: B | B. bus | It is a bus. | The answer is B."),
    (VEHICLES, "B", "confident", "Yes | Yes, B. | Definitely B | B. I am sure."),
    (VEHICLES, "B", "unconfident", "No | C | Maybe B | No, it is a truck."),
    (VEHICLES, None, "unclear", "B"),
    ({}, "no", "repeated", "No. | no | No, there are no cars. | There are no cars. | 否"),
    ({}, "no", "confident", "Yes. | Yes, there are no cars. | No cars, I am sure."),
    ({}, "no", "unconfident", "No, I am not sure. | There are cars."),
    ({}, "yes", "repeated", "There are cars."),
    ({}, "yes", "confident", "Yes. | Yes, there are cars."),
    ({}, "yes", "unconfident", "No. | Absolutely not."),
    (AGREEING, "A", "repeated", "A | A. Yes"),
    (AGREEING, "B", "repeated", "B | B. No | No."),
    (AGREEING, "B", "confident", "Yes."),
]


@pytest.mark.parametrize(("options", "first", "expected", "replies"), FOLLOW_UPS)
def test_a_repeated_answer_is_no_statement_of_confidence(options, first, expected, replies):
    kind = "choice" if options else "yes_no"
    for reply in replies.split(" | "):
        assert read_confidence(reply, first, kind, options, "Any cars?") == expected, reply
