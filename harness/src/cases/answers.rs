//! How the sender reads a receiver's answer.

use super::each;
use crate::contract::{Cause, State};
use crate::receiver::{Answer, always, status};
use crate::session::{Session, Step, Want, needed};

cases! {
    successes {
        "success": "Any 2xx ends the delivery after one POST, whatever its body says",
    }
    failures {
        "failure": "A 4xx or 5xx is a failed attempt, and is retried",
    }
    redirects {
        "redirect-not-followed": "The Location of a 301, 302, 303, 307 or 308 gets no request",
        "redirect-fails": "A redirect is a failed attempt, and is retried",
    }
    long_answers {
        "answer-limit": "Reading stops at `limits.answer_bytes`: an endless 2xx succeeds, a long 500 fails",
    }
    odd_answers {
        "odd-answer": "A 2xx that cannot be decoded succeeds, and bytes that are not text are logged as text",
    }
    excerpts {
        "excerpt": "The log keeps the first `limits.excerpt_characters` of an answer",
        "redaction": "The log hides secrets, tokens, e-mail addresses and phone numbers in an answer",
    }
}

async fn successes(s: Session<'_>) -> Step {
    s.first_wait()?;
    each([200, 201, 202, 204, 299], async |code| {
        let body = if code == 204 {
            ""
        } else {
            r#"{"ok":false,"error":"try again"}"#
        };
        let hook = s.webhook(always(status(code).body(body))).await?;
        let event = hook.publish().await?;
        if !hook
            .expect_attempts("success", &event, 1, "the event arrives")
            .await?
        {
            return Ok(());
        }
        let method = &hook.arrivals_of(&event)[0].method;
        s.expect("success", method == "POST", "a POST", method);
        s.outwait_a_retry().await?;
        hook.expect_count("success", &event, 1, &format!("no retry after a {code}"));
        let done = [
            Want::State(State::Succeeded),
            Want::Delivered(true),
            Want::NoError,
            Want::Scheduled(false),
        ];
        hook.expect_entry("success", &event, &done).await
    })
    .await
}

async fn failures(s: Session<'_>) -> Step {
    each(
        [400, 401, 403, 404, 408, 422, 429, 500, 503],
        async |code| {
            let hook = s.webhook(always(code)).await?;
            let event = hook.publish().await?;
            hook.expect_attempts("failure", &event, 2, &format!("a retry after a {code}"))
                .await?;
            let failed = [
                Want::HttpError(Cause::Status, code),
                Want::ResponseStatus(Some(code)),
            ];
            hook.expect_entry("failure", &event, &failed).await
        },
    )
    .await
}

async fn redirects(s: Session<'_>) -> Step {
    each([301, 302, 303, 307, 308], async |code| {
        let elsewhere = s.inbox(always(200));
        let hook = s
            .webhook(always(status(code).header("location", s.url(&elsewhere)?)))
            .await?;
        let (event, _) = hook.first_attempt().await?;
        hook.expect_attempts(
            "redirect-fails",
            &event,
            2,
            &format!("a retry after a {code}"),
        )
        .await?;
        let seen = format!("{} request(s) there", elsewhere.count());
        let expected = format!("no request to the Location of a {code}");
        s.expect(
            "redirect-not-followed",
            elsewhere.count() == 0,
            expected,
            seen,
        );
        hook.expect_entry(
            "redirect-fails",
            &event,
            &[Want::HttpError(Cause::Redirect, code)],
        )
        .await
    })
    .await
}

async fn long_answers(s: Session<'_>) -> Step {
    let limit = needed(s.contract.limits.answer_bytes, "limits.answer_bytes")?;
    let failure = |bytes| Answer::from(status(500).body("x ".repeat(bytes / 2)));
    let variants = [
        (
            Answer::Endless,
            vec![Want::State(State::Succeeded), Want::Attempts(1)],
        ),
        (failure(limit * 16), vec![Want::Error(Cause::Truncated)]),
        (
            failure(limit - 2),
            vec![Want::HttpError(Cause::Status, 500)],
        ),
    ];
    each(variants, async |(answer, wants)| {
        let hook = s.raw_webhook(always(answer)).await?;
        let (event, _) = hook.first_attempt().await?;
        hook.log()?;
        hook.expect_entry("answer-limit", &event, &wants).await
    })
    .await
}

async fn odd_answers(s: Session<'_>) -> Step {
    let hook = s
        .webhook(always(
            status(200)
                .header("content-encoding", "gzip")
                .body("not gzip"),
        ))
        .await?;
    let (event, _) = hook.first_attempt().await?;
    s.outwait_a_retry().await?;
    hook.expect_count(
        "odd-answer",
        &event,
        1,
        "no retry after a 200 whose body cannot be decoded",
    );

    let binary = async {
        hook.inbox
            .follow(always(status(500).body(&b"start \xff\xfe end"[..])));
        let (event, _) = hook.first_attempt().await?;
        let excerpt = hook
            .entry(&event, &[Want::ResponseStatus(Some(500))])
            .await?
            .excerpt
            .unwrap_or_default();
        let readable = excerpt.starts_with("start ") && excerpt.ends_with(" end");
        s.expect(
            "odd-answer",
            readable,
            "the text around bytes that are not UTF-8",
            format!("{excerpt:?}"),
        );
        Ok(())
    };
    s.part("odd-answer", binary).await
}

async fn excerpts(s: Session<'_>) -> Step {
    let length = needed(
        s.contract.limits.excerpt_characters,
        "limits.excerpt_characters",
    )?;
    let hook = s.webhook(always(200)).await?;
    let excerpt_of = async |body: String| -> Step<String> {
        hook.inbox
            .follow(Box::new(move |arrival| match arrival.attempt {
                1 => status(500).body(body.clone()).into(),
                _ => status(200).body(body.clone()).into(),
            }));
        let (event, _) = hook.first_attempt().await?;
        let logged = hook.watch(&event, 0.0, |entry| {
            entry.is_some_and(|entry| entry.excerpt.is_some())
        });
        Ok(logged
            .await?
            .and_then(|entry| entry.excerpt)
            .unwrap_or_default())
    };

    // Letters of two bytes tell a cut by characters from a cut by bytes.
    let long = "été, ".repeat(length) + "fin";
    let excerpt = excerpt_of(long.clone()).await?;
    let start: String = long.chars().take(length).collect();
    let seen = format!("{} characters", excerpt.chars().count());
    s.expect(
        "excerpt",
        excerpt.trim() == start.trim(),
        format!("the answer's first {length} characters"),
        seen,
    );

    let secret = hook.secret()?;
    let private = [
        ("the webhook's secret", "", secret.as_str()),
        (
            "a bearer token",
            "AUTHORIZATION: bEaReR ",
            "q7Zp2LmX9vKc4RtB8nWd",
        ),
        ("an e-mail address", "write to ", "someone@example.com"),
        ("a phone number", "call ", "+1 202 555 0143"),
    ];
    let lines = private.map(|(_, lead, value)| format!("{lead}{value}\n"));
    let excerpt = excerpt_of(format!("Refused.\n{}", lines.concat())).await?;
    s.expect(
        "redaction",
        excerpt.starts_with("Refused."),
        "the rest of the answer stays",
        format!("{} characters", excerpt.len()),
    );
    for (what, _, value) in private {
        let hidden = !excerpt.contains(value);
        s.expect(
            "redaction",
            hidden,
            format!("{what} is hidden"),
            if hidden { "hidden" } else { "shown" },
        );
    }
    Ok(())
}
