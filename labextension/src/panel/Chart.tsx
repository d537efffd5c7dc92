import React from 'react';
import type { Round } from '../protocol';
import { count, Hint } from './parts';

const MOST_BARS = 60;
const FEWEST_SLOTS = 16;

interface Bar {
  first: number;
  rounds: Round[];
}

/** A long session has several rounds to a bar, which shows their peak and keeps their events. */
function barsOf(rounds: Round[]): Bar[] {
  const each = Math.ceil(rounds.length / MOST_BARS);
  return Array.from({ length: Math.ceil(rounds.length / each) }, (_, n) => ({
    first: n * each + 1,
    rounds: rounds.slice(n * each, (n + 1) * each),
  }));
}

const peakOf = (rounds: Round[]) => rounds.reduce((peak, { tokens }) => Math.max(peak, tokens), 1);
const eventsOf = (rounds: Round[]) =>
  [...new Set(rounds.map((round) => round.event))].filter(Boolean);

function described({ first, rounds }: Bar): string {
  const which =
    rounds.length > 1 ? `Requests ${first} to ${first + rounds.length - 1}` : `Request ${first}`;
  const tokens = `${which}, turn ${rounds[0]?.turn}: ${count(peakOf(rounds))} tokens`;
  return [tokens, ...eventsOf(rounds)].join(', ');
}

export function Chart({ rounds, threshold }: { rounds: Round[]; threshold: number }) {
  if (!rounds.length) {
    return <Hint>None yet. A replayed turn sends no request.</Hint>;
  }
  const [bars, peak] = [barsOf(rounds), peakOf(rounds)];
  const top = threshold < peak * 2 ? Math.max(peak, threshold) : peak;
  const width = `${100 / Math.max(bars.length, FEWEST_SLOTS)}%`;
  const about = `${count(rounds.length)} request${rounds.length > 1 ? 's' : ''}, peak ${count(peak)}`;
  return (
    <figure className="ctx-Chart">
      <div className="ctx-Chart-plot" role="img" aria-label={`Size of each request: ${about}`}>
        {bars.map((bar) => (
          <div key={bar.first} title={described(bar)} style={{ width }}>
            <span style={{ height: `${(100 * peakOf(bar.rounds)) / top}%` }}>
              {eventsOf(bar.rounds).map((event) => (
                <i key={event} data-event={event} />
              ))}
            </span>
          </div>
        ))}
        {threshold <= top && <hr style={{ bottom: `${(100 * threshold) / top}%` }} />}
      </div>
      <figcaption>
        <span className="ctx-Chart-about">{about}</span>
        {eventsOf(rounds).map((event) => (
          <span key={event}>
            <i data-event={event} /> {event}
          </span>
        ))}
      </figcaption>
    </figure>
  );
}
